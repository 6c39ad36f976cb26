#pragma once

#include <cmath>

#include "runtime/core/portable.h"

// `deviation` is an element less its channel's mean, and `gain` the channel's scale over its
// spread.
namespace troupe::formula {

TROUPE_FORMULA float spread(float variance, float epsilon) { return std::sqrt(variance + epsilon); }

TROUPE_FORMULA float normalized(float deviation, float gain, float shift) {
  return deviation * gain + shift;
}

/// An element also moves the batch's statistics, which takes the trend out of its gradient. `level`
/// is the mean of dy; `tilt` is the mean of dy * deviation, over the spread squared.
TROUPE_FORMULA float normalized_gradient(float dy, float deviation, float gain, float level,
                                         float tilt) {
  return (dy - (level + deviation * tilt)) * gain;
}

}  // namespace troupe::formula
