#include "runtime/tables/record_set.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "runtime/core/arithmetic.h"
#include "runtime/core/error.h"

namespace troupe {
namespace {

/// A block takes memory only as it fills.
constexpr size_t kMaxFirstBlockBytes = size_t{4} << 20U;
constexpr size_t kMostIdleBytes = size_t{4} << 20U;

}  // namespace

RecordBlocks::RecordBlocks(size_t record_bytes)
    : record_bytes_(record_bytes),
      first_block_bits_(std::bit_width(std::max(kMaxFirstBlockBytes / record_bytes, 1UZ)) - 1) {}

Slot RecordBlocks::grow() {
  if (size_ == kNoSlot)
    throw RunError("a table has reached the limit of {} rows on one shard; add shards", size_);
  if (locate(size_).first == blocks_.size())
    blocks_.push_back(Buffer::reserve(record_bytes_ << (first_block_bits_ + blocks_.size())));
  touched_ = std::max(touched_, size_ + 1);
  return size_++;
}

void RecordBlocks::shrink() {
  if ((touched_ - --size_) * record_bytes_ < kMostIdleBytes) return;
  const auto [block, index] = locate(size_);
  blocks_.resize(block + 1);
  const size_t kept = round_up(index * record_bytes_, sysconf(_SC_PAGE_SIZE));
  if (kept < blocks_[block].size())
    madvise(blocks_[block].data() + kept, blocks_[block].size() - kept, MADV_DONTNEED);
  touched_ = size_;
}

Record& RecordSet::add(uint64_t key) {
  const Slot slot = records_.grow();
  Record& record = records_[slot];
  std::memset(&record, 0, record_bytes());
  record.key = key;
  index_.insert(key, slot);
  return record;
}

void RecordSet::vacate(Slot slot) {
  const uint64_t key = change(slot).key;
  for (Snapshot* snapshot : snapshots_) {
    if (slot >= snapshot->taken_ && slot < snapshot->size_ && snapshot->at(slot).key == key)
      snapshot->slot_of_departed_.try_emplace(key, slot);
  }
  index_.erase(key, slot);
}

void RecordSet::evict() {
  // No reader of a snapshot depends on the mark, so it changes without a copy.
  for (hand_ %= size(); records_[hand_].is_recent != 0; hand_ = (hand_ + 1) % size())
    records_[hand_].is_recent = 0;
  const Slot slot = hand_++;
  vacate(slot);
  if (const Slot last = size() - 1; slot != last) {
    vacate(last);
    std::memcpy(&records_[slot], &records_[last], record_bytes());
    index_.insert(records_[slot].key, slot);
  }
  records_.shrink();
}

void RecordSet::clear() {
  records_.clear();
  index_.clear();
  hand_ = 0;
}

void RecordSet::preserve(Slot slot) {
  for (Snapshot* snapshot : snapshots_) snapshot->preserve(slot);
}

size_t RecordSet::preserved_bytes() const {
  size_t count = 0;
  for (const Snapshot* snapshot : snapshots_) count += snapshot->copy_of_.size();
  return count * record_bytes();
}

RecordSet::Snapshot::Snapshot(RecordSet& set)
    : set_(set), size_(set.size()), copies_(set.record_bytes()) {
  set.snapshots_.push_back(this);
}

void RecordSet::Snapshot::preserve(Slot slot) {
  if (slot < taken_ || slot >= size_) return;
  const auto [entry, is_new] = copy_of_.try_emplace(slot);
  if (!is_new) return;
  if (free_copies_.empty()) free_copies_.push_back(copies_.grow());
  entry->second = free_copies_.back();
  free_copies_.pop_back();
  std::memcpy(&copies_[entry->second], &set_[slot], set_.record_bytes());
}

const Record& RecordSet::Snapshot::at(Slot slot) const {
  const auto copy = copy_of_.find(slot);
  return copy == copy_of_.end() ? set_[slot] : copies_[copy->second];
}

const Record* RecordSet::Snapshot::find(uint64_t key) const {
  const auto departed = slot_of_departed_.find(key);
  const Slot slot = departed == slot_of_departed_.end() ? set_.find(key) : departed->second;
  if (slot >= size_) return nullptr;
  const Record& record = at(slot);
  return record.key == key ? &record : nullptr;
}

size_t RecordSet::Snapshot::take(std::span<std::byte> room) {
  const size_t bytes = set_.record_bytes();
  const size_t count = std::min(room.size() / bytes, size_ - taken_);
  for (size_t i = 0; i < count; ++i, ++taken_) {
    std::memcpy(&room[i * bytes], &at(taken_), bytes);
    if (const auto copy = copy_of_.extract(taken_)) free_copies_.push_back(copy.mapped());
  }
  return count;
}

}  // namespace troupe
