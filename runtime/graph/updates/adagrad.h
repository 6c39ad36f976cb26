#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/core/portable.h"

namespace troupe {

/// Adagrad, as torch.optim.Adagrad defines it.
struct Adagrad {
  static constexpr int kStates = 1;

  float epsilon = 1e-10F;
  float weight_decay = 0;
  float rate = 0;

  void prepare(double learning_rate, uint64_t /*update*/) {
    rate = static_cast<float>(learning_rate);
  }

  TROUPE_FORMULA void apply(float gradient, float& value, float* state) const {
    gradient += weight_decay * value;
    state[0] += gradient * gradient;
    value -= rate * gradient / (std::sqrt(state[0]) + epsilon);
  }
};

}  // namespace troupe
