#pragma once

#include <emmintrin.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/core/prefetch.h"
#include "runtime/core/random.h"

namespace troupe {

using Slot = uint32_t;
inline constexpr Slot kNoSlot = ~Slot{0};

/// Finds a key's slot, in 10 to 15 bytes a key, where a general hash map takes up to 39. It keeps
/// 32 bits of each key's hash, and leaves the key to the record. It grows a small part at a time.
class RecordIndex {
 public:
  static constexpr size_t kMostBytesPerKey = 15;

  void prefetch(uint64_t key) const {
    const Probe probe = probe_for(key);
    const Part& part = parts_[probe.part];
    troupe::prefetch(part.buckets.data() + part.home_of(probe.tag));
  }

  /// The slot for which holds_key(slot) is true, of those that may be the key's; or kNoSlot.
  template <class HoldsKey>
  Slot find(uint64_t key, HoldsKey holds_key) const {
    const Probe probe = probe_for(key);
    const Part& part = parts_[probe.part];
    if (part.count == 0) return kNoSlot;
    for (size_t at = part.home_of(probe.tag);; at = part.after(at)) {
      const Bucket& bucket = part.buckets[at];
      for (unsigned places = places_of(probe.tag, bucket.tags); places != 0; places &= places - 1) {
        const Slot slot = bucket.slots[std::countr_zero(places)];
        if (slot == kNoSlot || holds_key(slot)) return slot;
      }
      if (!bucket.is_full()) return kNoSlot;
    }
  }

  /// The key must be absent for `insert`, and present for `erase`.
  void insert(uint64_t key, Slot slot);
  void erase(uint64_t key, Slot slot);
  void clear();

 private:
  static constexpr size_t kParts = 64;
  static constexpr size_t kBucketEntries = 8;
  using Words = std::array<uint32_t, kBucketEntries>;

  /// A cache line of entries, filled from the front.
  struct alignas(64) Bucket {
    Bucket() { slots.fill(kNoSlot); }
    bool is_full() const { return slots.back() != kNoSlot; }

    Words tags{};
    Words slots;
  };
  /// An entry whose bucket is full goes to the next that is not.
  struct Part {
    std::vector<Bucket> buckets;
    size_t count = 0;

    size_t home_of(uint32_t tag) const { return to_below(tag, buckets.size()); }
    size_t after(size_t at) const { return at + 1 == buckets.size() ? 0 : at + 1; }
    void place(uint32_t tag, Slot slot);
    void place_all(const Bucket& bucket, Slot but = kNoSlot);
  };
  struct Probe {
    size_t part;
    uint32_t tag;
  };

  /// A bit for each place that holds `word`. Branches here would be mispredicted.
  static unsigned places_of(uint32_t word, const Words& words) {
    const auto half = [&](size_t first) {
      const __m128i four = _mm_load_si128(reinterpret_cast<const __m128i*>(&words[first]));
      const __m128i equal = _mm_cmpeq_epi32(four, _mm_set1_epi32(static_cast<int>(word)));
      return static_cast<unsigned>(_mm_movemask_ps(_mm_castsi128_ps(equal))) << first;
    };
    return half(0) | half(kBucketEntries / 2);
  }

  /// The top bits of the hash choose the shard, so they say little here.
  static Probe probe_for(uint64_t key) {
    const uint64_t hash = mix(key);
    return {(hash >> 32U) % kParts, static_cast<uint32_t>(hash)};
  }

  std::array<Part, kParts> parts_;
};

}  // namespace troupe
