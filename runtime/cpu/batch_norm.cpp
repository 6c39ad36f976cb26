#include "runtime/graph/formulas/batch_norm.h"

#include "runtime/cpu/channels.h"
#include "runtime/graph/formulas/functions.h"

namespace troupe::cpu {
namespace {

template <class T>
class Normalizer {
 public:
  Normalizer(Site& site, float epsilon, Limits limits)
      : loop_(site, site.in(0)),
        epsilon_(epsilon),
        limits_(limits),
        tables_(site.reserve<float>(loop_.slots(), 5)) {}

  /// The mean of a share of the rows is near enough to the true one for one pass to be accurate.
  void measure(const Call& call, float* mean, float* variance) const {
    constexpr int64_t kShares = 16;
    const T* x = call.in<T>(0);
    const ChannelLoop some = loop_.first_share(kShares);
    some.sum<1>(call, {mean}, [=](int64_t i, int64_t) { return Terms{float(x[i])}; });
    const float* guess = table(call, 0, [&](int64_t c) { return mean[c] / some.rows(); });
    loop_.sum<2>(call, {mean, variance}, [=](int64_t i, int64_t slot) {
      const float deviation = float(x[i]) - guess[slot];
      return Terms{deviation, deviation * deviation};
    });
    for (int64_t c = 0; c < loop_.channels(); ++c) {
      const float miss = mean[c] / loop_.rows();
      mean[c] = guess[c] + miss;
      variance[c] = std::max(variance[c] / loop_.rows() - miss * miss, 0.0F);
    }
  }

  void normalize(const Call& call, const float* mean, const float* variance) const {
    const T* x = call.in<T>(0);
    T* y = call.out<T>(0);
    const float* centre = table(call, 0, [&](int64_t c) { return mean[c]; });
    const float* gain = table(call, 1, [&](int64_t c) {
      return call.in<float>(1)[c] / formula::spread(variance[c], epsilon_);
    });
    const float* shift = table(call, 2, [&](int64_t c) { return call.in<float>(2)[c]; });
    loop_.for_each([=, limits = limits_](int64_t i, int64_t slot, int) {
      const float normal = formula::normalized(float(x[i]) - centre[slot], gain[slot], shift[slot]);
      y[i] = T(formula::apply(Function::clamp, normal, limits.least, limits.most));
    });
  }

  void differentiate(const Call& call) const {
    const T* dy = call.in<T>(0);
    const T* x = call.in<T>(1);
    const auto spread = [&](int64_t c) { return formula::spread(call.in<float>(4)[c], epsilon_); };
    T* dx = call.out<T>(0);
    auto* dscale = call.out<float>(1);
    auto* dshift = call.out<float>(2);

    const float* centre = table(call, 0, [&](int64_t c) { return call.in<float>(3)[c]; });
    const float* gain = table(call, 3, [&](int64_t c) { return call.in<float>(2)[c] / spread(c); });
    const bool has_limits = limits_ != Limits{};
    const float* shift =
        table(call, 4, [&](int64_t c) { return has_limits ? call.in<float>(5)[c] : 0; });
    // Computing the result again is quicker than reading it.
    const auto slope = [=, limits = limits_](int64_t i, int64_t slot) {
      const float normal = formula::normalized(float(x[i]) - centre[slot], gain[slot], shift[slot]);
      return float(dy[i]) * formula::apply(Function::inside, normal, limits.least, limits.most);
    };
    loop_.sum<2>(call, {dshift, dscale}, [=](int64_t i, int64_t slot) {
      return Terms{slope(i, slot), slope(i, slot) * (float(x[i]) - centre[slot])};
    });
    for (int64_t c = 0; c < loop_.channels(); ++c) dscale[c] /= spread(c);

    const float rows = loop_.rows();
    const float* level = table(call, 1, [&](int64_t c) { return dshift[c] / rows; });
    const float* tilt = table(call, 2, [&](int64_t c) { return dscale[c] / rows / spread(c); });
    loop_.for_each([=](int64_t i, int64_t slot, int) {
      dx[i] = T(formula::normalized_gradient(slope(i, slot), float(x[i]) - centre[slot], gain[slot],
                                             level[slot], tilt[slot]));
    });
  }

 private:
  template <class OfChannel>
  const float* table(const Call& call, int index, OfChannel of_channel) const {
    return loop_.spread(call.at(tables_, index), of_channel);
  }

  ChannelLoop loop_;
  float epsilon_;
  Limits limits_;
  Scratch<float> tables_;
};

/// A kernel that calls body(normalizer, call).
template <class Body>
Kernel with_normalizer(Site& site, const auto& op, Body body) {
  return with_float_type(site.in(0).dtype, [&]<class T>(T) -> Kernel {
    return std::bind_front(body, Normalizer<T>(site, op.epsilon, op.limits));
  });
}

}  // namespace

Kernel plan(const BatchNorm& op, Site& site) {
  return with_normalizer(site, op, [](const auto& normalizer, const Call& call) {
    normalizer.measure(call, call.out<float>(1), call.out<float>(2));
    normalizer.normalize(call, call.out<float>(1), call.out<float>(2));
  });
}

Kernel plan(const Normalize& op, Site& site) {
  return with_normalizer(site, op, [](const auto& normalizer, const Call& call) {
    normalizer.normalize(call, call.in<float>(3), call.in<float>(4));
  });
}

Kernel plan(const BatchNormGrad& op, Site& site) {
  return with_normalizer(
      site, op, [](const auto& normalizer, const Call& call) { normalizer.differentiate(call); });
}

}  // namespace troupe::cpu
