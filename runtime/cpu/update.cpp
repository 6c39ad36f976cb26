#include "runtime/cpu/update.h"

namespace troupe::cpu {
namespace {

template <class To, class From>
void scale_as(const Team& team, std::span<To> to, const From* from, float factor,
              Backend::Write write) {
  if (write == Backend::Write::add) {
    team.for_each(to.size(),
                  [=](int64_t i) { to[i] = To(float(to[i]) + float(from[i]) * factor); });
  } else {
    team.for_each(to.size(), [=](int64_t i) { to[i] = To(float(from[i]) * factor); });
  }
}

template <class Gradient, class Snapshot, class Rule>
void update_as(const Team& team, const Update& update, Rule rule) {
  const Gradient* gradient = update.gradient.buffer.as<Gradient>().data();
  const float gradient_scale = update.gradient_scale;
  const std::span values = update.values.as<float>();
  std::array<float*, kMaxStates> states{};
  for (int s = 0; s < Rule::kStates; ++s) states[s] = update.states[s].as<float>().data();
  Snapshot* snapshot = update.snapshot.buffer.as<Snapshot>().data();

  team.for_each(values.size(), [=](int64_t i) {
    float value = values[i];
    std::array<float, kMaxStates> state{};
    for (int s = 0; s < Rule::kStates; ++s) state[s] = states[s][i];
    rule.apply(float(gradient[i]) * gradient_scale, value, state.data());
    for (int s = 0; s < Rule::kStates; ++s) states[s][i] = state[s];
    values[i] = value;
    snapshot[i] = Snapshot(value);
  });
}

}  // namespace

void scale(const Team& team, const Array& to, const Array& from, float factor,
           Backend::Write write) {
  with_float_type(to.dtype, [&]<class To>(To) {
    with_float_type(from.dtype, [&]<class From>(From) {
      scale_as(team, to.buffer.as<To>(), from.buffer.as<From>().data(), factor, write);
    });
  });
}

void update(const Team& team, const Update& update) {
  with_float_type(update.gradient.dtype, [&]<class Gradient>(Gradient) {
    with_float_type(update.snapshot.dtype, [&]<class Snapshot>(Snapshot) {
      std::visit([&](auto rule) { update_as<Gradient, Snapshot>(team, update, rule); },
                 update.rule);
    });
  });
}

}  // namespace troupe::cpu
