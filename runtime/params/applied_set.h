#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

namespace troupe {

/// Which leases are done: all below a low-water mark, and a few above it.
class AppliedSet {
 public:
  explicit AppliedSet(uint64_t low_water = 0) : low_water_(low_water), size_(low_water) {}

  bool contains(uint64_t lease) const;
  /// Adding a lease again changes nothing.
  void insert(uint64_t lease);

  /// The first lease that is not in the set.
  uint64_t low_water() const { return low_water_; }
  uint64_t size() const { return size_; }

 private:
  uint64_t low_water_;
  uint64_t size_;
  /// A bit for each lease, by words. Those wholly below the low-water mark are dropped.
  absl::flat_hash_map<uint64_t, uint64_t> words_;
};

}  // namespace troupe
