#pragma once

#include <cstddef>
#include <cstdint>

namespace troupe {

/// The start of a row, in memory and in a checkpoint. Its values follow, then its states.
struct [[gnu::packed, gnu::aligned(4)]] Record {
  static constexpr uint32_t kMostUses = (1U << 31U) - 1;

  uint64_t key;
  uint32_t uses : 31;
  uint32_t is_recent : 1;  ///< Used since eviction last came by.

  static constexpr size_t bytes_with(size_t numbers) {
    return sizeof(Record) + numbers * sizeof(float);
  }

  float* numbers() { return reinterpret_cast<float*>(this + 1); }
  const float* numbers() const { return reinterpret_cast<const float*>(this + 1); }

  void count(uint32_t more_uses) {
    uses = more_uses < kMostUses - uses ? uses + more_uses : kMostUses;
    is_recent = 1;
  }
};

static_assert(sizeof(Record) == 12);

}  // namespace troupe
