#pragma once

#include <span>

#include "runtime/cpu/short_loops.h"

namespace troupe::cpu {

/// Zero times NaN or infinity is NaN. A sum vectorises, unlike a search.
inline bool are_finite(std::span<const float> numbers) {
  return sum_of(numbers.size(), [=](size_t i) { return numbers[i] * 0; }) == 0;
}

}  // namespace troupe::cpu
