#pragma once

#include <variant>

#include "runtime/graph/updates/adagrad.h"
#include "runtime/graph/updates/adam.h"
#include "runtime/graph/updates/moving_average.h"
#include "runtime/graph/updates/sgd.h"

namespace troupe {

/// How a gradient changes a value. Each rule has
/// - `kStates`: how many floats it keeps beside each value, all starting at zero;
/// - `prepare(rate, update)`: works out the scalars of one update, counted from 0;
/// - `apply(gradient, value, state)`: updates one value and its states.
using UpdateRule = std::variant<Sgd, Adagrad, Adam, MovingAverage>;

inline constexpr int kMaxStates = 2;

inline int state_count(const UpdateRule& rule) {
  return std::visit([](const auto& held) { return held.kStates; }, rule);
}

}  // namespace troupe
