#include "runtime/params/applied_set.h"

namespace troupe {
namespace {

constexpr uint64_t kWordBits = 64;

uint64_t bit_of(uint64_t lease) { return uint64_t{1} << (lease % kWordBits); }

}  // namespace

bool AppliedSet::contains(uint64_t lease) const {
  if (lease < low_water_) return true;
  const auto word = words_.find(lease / kWordBits);
  return word != words_.end() && (word->second & bit_of(lease)) != 0;
}

void AppliedSet::insert(uint64_t lease) {
  if (contains(lease)) return;
  words_[lease / kWordBits] |= bit_of(lease);
  ++size_;
  while (contains(low_water_)) {
    if (++low_water_ % kWordBits == 0) words_.erase(low_water_ / kWordBits - 1);
  }
}

}  // namespace troupe
