#include "runtime/tables/record_index.h"

#include <algorithm>
#include <utility>

namespace troupe {

void RecordIndex::Part::place(uint32_t tag, Slot slot) {
  size_t at = home_of(tag);
  while (buckets[at].is_full()) at = after(at);
  Bucket& bucket = buckets[at];
  const int place = std::countr_zero(places_of(kNoSlot, bucket.slots));
  bucket.tags[place] = tag;
  bucket.slots[place] = slot;
}

void RecordIndex::Part::place_all(const Bucket& bucket, Slot but) {
  for (size_t i = 0; i < kBucketEntries && bucket.slots[i] != kNoSlot; ++i) {
    if (bucket.slots[i] != but) place(bucket.tags[i], bucket.slots[i]);
  }
}

void RecordIndex::insert(uint64_t key, Slot slot) {
  const Probe probe = probe_for(key);
  Part& part = parts_[probe.part];
  if (5 * ++part.count > 4 * kBucketEntries * part.buckets.size()) {
    const size_t larger = std::max(part.buckets.size() * 3 / 2, part.buckets.size() + 1);
    for (const Bucket& bucket : std::exchange(part.buckets, std::vector<Bucket>(larger)))
      part.place_all(bucket);
  }
  part.place(probe.tag, slot);
}

void RecordIndex::erase(uint64_t key, Slot slot) {
  const Probe probe = probe_for(key);
  Part& part = parts_[probe.part];
  size_t at = part.home_of(probe.tag);
  while (places_of(slot, part.buckets[at].slots) == 0) at = part.after(at);
  --part.count;
  // The entries that follow a full bucket may have been placed past it.
  for (bool was_full = true; was_full; at = part.after(at)) {
    was_full = part.buckets[at].is_full();
    part.place_all(std::exchange(part.buckets[at], {}), slot);
  }
}

void RecordIndex::clear() {
  for (Part& part : parts_) {
    std::ranges::fill(part.buckets, Bucket());
    part.count = 0;
  }
}

}  // namespace troupe
