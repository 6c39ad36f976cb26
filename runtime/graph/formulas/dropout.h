#pragma once

#include <cstdint>

#include "runtime/core/portable.h"

namespace troupe::formula {

/// Which elements of one tensor are kept in one batch. Every back end draws the same mask.
class DropoutMask {
 public:
  /// `key` is two random words drawn for the batch; `stream` tells its dropout ops apart.
  TROUPE_FORMULA DropoutMask(const uint32_t* key, uint32_t stream, float rate)
      : first_(mix(key[0] + stream)),
        second_(mix(key[1] ^ first_)),
        threshold_(static_cast<uint32_t>(rate * 0x1p32F)),
        scale_(1.0F / (1.0F - rate)) {}

  /// Zero for a dropped element, else 1 / (1 - rate).
  TROUPE_FORMULA float factor(uint32_t index) const {
    return mix(mix(index + first_) ^ second_) < threshold_ ? 0.0F : scale_;
  }

 private:
  /// MurmurHash3's finaliser: far cheaper than Philox in a vector loop, and the key is random.
  TROUPE_FORMULA static uint32_t mix(uint32_t word) {
    word = (word ^ (word >> 16U)) * 0x85ebca6bU;
    word = (word ^ (word >> 13U)) * 0xc2b2ae35U;
    return word ^ (word >> 16U);
  }

  uint32_t first_;
  uint32_t second_;
  uint32_t threshold_;
  float scale_;
};

}  // namespace troupe::formula
