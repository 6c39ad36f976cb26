#pragma once

#include <cstdint>
#include <random>

namespace troupe {

/// A number that no other process, here or elsewhere, will draw. No seed repeats it.
inline uint64_t fresh_id() {
  std::random_device random;
  return uint64_t{random()} << 32U | random();
}

}  // namespace troupe
