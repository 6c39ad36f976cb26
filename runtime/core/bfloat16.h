#pragma once

#include <bit>
#include <cstdint>

#include "runtime/core/portable.h"

namespace troupe {

/// The upper half of a float. Conversions have no branches, so loops over them vectorise.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  /// Rounds to the nearest, ties to even. NaN stays NaN.
  TROUPE_FORMULA explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = wide + 0x7fffU + ((wide >> 16U) & 1U);
    const bool is_nan = (wide & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>((is_nan ? wide | 0x400000U : rounded) >> 16U);
  }

  TROUPE_FORMULA explicit operator float() const {
    return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16U);
  }
};

}  // namespace troupe
