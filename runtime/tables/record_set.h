#pragma once

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <span>

#include "runtime/core/buffer.h"
#include "runtime/tables/record.h"
#include "runtime/tables/record_index.h"

namespace troupe {

/// Records of one size, in blocks that never move. Each block is twice as large as the one before,
/// so the address space grows with the records.
class RecordBlocks {
 public:
  explicit RecordBlocks(size_t record_bytes);

  size_t size() const { return size_; }
  size_t record_bytes() const { return record_bytes_; }
  Record& operator[](Slot slot) const {
    const auto [block, index] = locate(slot);
    return *reinterpret_cast<Record*>(blocks_[block].data() + index * record_bytes_);
  }
  /// Adds a record that may hold anything.
  Slot grow();
  /// Removes the last record. Memory goes back to the system in large steps.
  void shrink();
  /// Keeps the memory.
  void clear() { size_ = 0; }

 private:
  /// The block of `slot`, and its index in that block.
  std::pair<size_t, size_t> locate(size_t slot) const {
    const size_t shifted = slot + (1UZ << first_block_bits_);
    const unsigned bits = std::bit_width(shifted | 1U) - 1;
    return {bits - first_block_bits_, shifted - (1UZ << bits)};
  }

  size_t record_bytes_;
  unsigned first_block_bits_;
  std::vector<Buffer> blocks_;
  size_t size_ = 0;
  size_t touched_ = 0;  ///< How many records take memory.
};

/// Records by key. They fill the slots from 0 up, without gaps.
class RecordSet {
 public:
  class Snapshot;

  explicit RecordSet(size_t numbers) : records_(Record::bytes_with(numbers)) {}
  RecordSet(const RecordSet&) = delete;
  RecordSet& operator=(const RecordSet&) = delete;

  size_t size() const { return records_.size(); }
  size_t record_bytes() const { return records_.record_bytes(); }

  const Record& operator[](Slot slot) const { return records_[slot]; }
  Slot find(uint64_t key) const {
    return index_.find(key, [&](Slot slot) { return records_[slot].key == key; });
  }
  /// Calls visit(i, its slot or kNoSlot) for each key in turn, once the first `bytes` of its record
  /// are on their way to the cache. `visit` may add and evict records.
  template <class Visit>
  void sweep(std::span<const uint64_t> keys, size_t bytes, Visit visit) const;

  Record& change(Slot slot) {
    if (!snapshots_.empty()) preserve(slot);
    return records_[slot];
  }
  /// Gives a zeroed record to a key that has none.
  Record& add(uint64_t key);
  /// Removes a record that has not been used lately, as the CLOCK policy does. Another may move.
  void evict();
  /// There must be no snapshot.
  void clear();

  /// What the snapshots hold of records that have changed since.
  size_t preserved_bytes() const;

 private:
  void preserve(Slot slot);
  void vacate(Slot slot);

  RecordBlocks records_;
  RecordIndex index_;
  Slot hand_ = 0;
  std::vector<Snapshot*> snapshots_;
};

/// The records as they were when it was made. It copies each just before that changes, and must
/// not outlive its set.
class RecordSet::Snapshot {
 public:
  explicit Snapshot(RecordSet& set);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot() { std::erase(set_.snapshots_, this); }

  /// Null if the key had no record.
  const Record* find(uint64_t key) const;

  /// Copies out as many of the records not yet taken as fit, and lets go of them: `find` is of no
  /// use afterward. Returns how many.
  size_t take(std::span<std::byte> room);
  bool is_all_taken() const { return taken_ == size_; }

 private:
  friend class RecordSet;

  const Record& at(Slot slot) const;
  void preserve(Slot slot);

  RecordSet& set_;
  size_t size_;
  size_t taken_ = 0;
  RecordBlocks copies_;
  std::vector<Slot> free_copies_;
  absl::flat_hash_map<Slot, Slot> copy_of_;
  absl::flat_hash_map<uint64_t, Slot> slot_of_departed_;
};

template <class Visit>
void RecordSet::sweep(std::span<const uint64_t> keys, size_t bytes, Visit visit) const {
  constexpr size_t kLead = 32;
  std::array<Slot, 2 * kLead> guesses;
  const auto prefetch_record = [&](Slot slot) {
    prefetch(&records_[slot], bytes);
    return true;
  };
  for (size_t i = 0; i < keys.size() + 2 * kLead; ++i) {
    if (i < keys.size()) index_.prefetch(keys[i]);
    if (const size_t at = i - kLead; at < keys.size())
      guesses[at % guesses.size()] = index_.find(keys[at], prefetch_record);
    if (i < 2 * kLead) continue;
    const size_t at = i - 2 * kLead;
    const Slot guess = guesses[at % guesses.size()];
    visit(at, guess < size() && records_[guess].key == keys[at] ? guess : find(keys[at]));
  }
}

}  // namespace troupe
