#include <numeric>

#include "runtime/cpu/kernel.h"
#include "runtime/cpu/short_loops.h"

namespace troupe::cpu {
namespace {

/// An exponential takes about as long as touching this many numbers.
constexpr int64_t kScoreCost = 8;

struct Softmax {
  float highest;
  float exp_sum;

  /// `exps` is room for `width` numbers. A NaN score makes the sum NaN.
  template <class T>
  Softmax(const T* scores, int64_t width, float* __restrict exps) {
    float most = float(scores[0]);
#pragma omp simd reduction(max : most)
    for (int64_t k = 0; k < width; ++k) most = most < float(scores[k]) ? float(scores[k]) : most;
    highest = most;
    exp_sum =
        sum_of(width, [=](size_t k) { return exps[k] = formula::exp(float(scores[k]) - most); });
  }
};

/// A kernel that calls body(call, sample, its scores, width, room for as many floats).
template <class Body>
Kernel for_each_sample(Site& site, size_t scores_input, Body body) {
  const int64_t samples = site.in(scores_input).rows();
  const int64_t width = site.in(scores_input).columns();
  const auto room = site.reserve_per_thread<float>(width);
  return with_float_type(site.in(scores_input).dtype, [&]<class T>(T) -> Kernel {
    return [=, team = site.team()](const Call& call) {
      team.share_vectorized(samples, width * kScoreCost, [=, &call](Part part) {
        for (int64_t n = part.first; n < part.end; ++n) {
          body(call, n, call.in<T>(scores_input) + n * width, width, call.at(room, part.index));
        }
      });
    };
  });
}

}  // namespace

Kernel plan(const Loss& op, Site& site) {
  const auto body = [op](const Call& call, int64_t n, const auto* scores, int64_t width,
                         float* room) {
    float& loss = call.out<float>(0)[n];
    if (op.kind == LossKind::cross_entropy) {
      const Softmax softmax(scores, width, room);
      const auto true_score = float(scores[call.in<int32_t>(1)[n]]);
      loss = formula::cross_entropy(true_score, softmax.highest, softmax.exp_sum);
      return;
    }
    const float* targets = call.in<float>(1) + n * width;
    for (int64_t k = 0; k < width; ++k) {
      room[k] = formula::pointwise_loss(op.kind, float(scores[k]), targets[k]);
    }
    loss = std::reduce(room, room + width) / static_cast<float>(width);
  };
  return for_each_sample(site, 0, body);
}

Kernel plan(const LossGrad& op, Site& site) {
  const auto body = [op]<class T>(const Call& call, int64_t n, const T* scores, int64_t width,
                                  float* room) {
    const float weight = call.in<float>(0)[n];
    T* dscores = call.out<T>(0) + n * width;
    if (op.kind == LossKind::cross_entropy) {
      const Softmax softmax(scores, width, room);
      const int32_t label = call.in<int32_t>(2)[n];
      const float share = weight / softmax.exp_sum;
      for (int64_t k = 0; k < width; ++k) dscores[k] = T(share * room[k]);
      dscores[label] = T(weight * formula::cross_entropy_slope(float(scores[label]), true,
                                                               softmax.highest, softmax.exp_sum));
      return;
    }
    const float* targets = call.in<float>(2) + n * width;
    const float share = weight / static_cast<float>(width);
    for (int64_t k = 0; k < width; ++k) {
      dscores[k] = T(share * formula::pointwise_loss_slope(op.kind, float(scores[k]), targets[k]));
    }
  };
  return for_each_sample(site, 1, body);
}

}  // namespace troupe::cpu
