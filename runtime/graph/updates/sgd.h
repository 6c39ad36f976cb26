#pragma once

#include <cstdint>

#include "runtime/core/portable.h"

namespace troupe {

/// Stochastic gradient descent with momentum, as torch.optim.SGD defines it.
struct Sgd {
  static constexpr int kStates = 1;

  float momentum = 0;
  /// Keeps the values this many velocities ahead of where plain momentum would have them.
  /// Nesterov's method is a lookahead of `momentum`.
  float lookahead = 0;
  float weight_decay = 0;
  float rate = 0;

  void prepare(double learning_rate, uint64_t /*update*/) {
    rate = static_cast<float>(learning_rate);
  }

  TROUPE_FORMULA void apply(float gradient, float& value, float* state) const {
    gradient += weight_decay * value;
    const float before = state[0];
    const float velocity = state[0] = momentum * before + gradient;
    value -= rate * (velocity + lookahead * (velocity - before));
  }
};

}  // namespace troupe
