#pragma once

#include "runtime/core/portable.h"

namespace troupe {

template <class T, class U>
TROUPE_FORMULA constexpr T ceil_div(T value, U divisor) {
  return (value + static_cast<T>(divisor) - 1) / static_cast<T>(divisor);
}

template <class T, class U>
TROUPE_FORMULA constexpr T round_up(T value, U multiple) {
  return ceil_div(value, multiple) * static_cast<T>(multiple);
}

}  // namespace troupe
