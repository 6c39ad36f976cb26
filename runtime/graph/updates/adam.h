#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/core/portable.h"

namespace troupe {

/// Adam and AdamW, as torch.optim defines them.
struct Adam {
  static constexpr int kStates = 2;

  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;     ///< Adam's: added to the gradient.
  float decoupled_decay = 0;  ///< AdamW's: shrinks the value.
  float step = 0;
  float shrink = 1;
  float square_correction = 1;

  bool operator==(const Adam&) const = default;

  void prepare(double learning_rate, uint64_t update) {
    const auto count = static_cast<double>(update + 1);
    step = static_cast<float>(learning_rate / (1 - std::pow(double{beta1}, count)));
    shrink = static_cast<float>(1 - learning_rate * decoupled_decay);
    square_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(double{beta2}, count)));
  }

  TROUPE_FORMULA void apply(float gradient, float& value, float* state) const {
    gradient += weight_decay * value;
    const float mean = state[0] = beta1 * state[0] + (1 - beta1) * gradient;
    const float square = state[1] = beta2 * state[1] + (1 - beta2) * gradient * gradient;
    value = value * shrink - step * mean / (std::sqrt(square) * square_correction + epsilon);
  }
};

}  // namespace troupe
