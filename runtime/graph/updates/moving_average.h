#pragma once

#include <cstdint>

#include "runtime/core/portable.h"

namespace troupe {

/// Tracks batch norm's running statistics. Its "gradient" is the batch's own statistic.
struct MovingAverage {
  static constexpr int kStates = 0;

  float weight = 0;

  void prepare(double new_weight, uint64_t /*update*/) { weight = static_cast<float>(new_weight); }

  TROUPE_FORMULA void apply(float observed, float& value, float* /*state*/) const {
    value += weight * (observed - value);
  }
};

}  // namespace troupe
