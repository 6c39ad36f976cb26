#pragma once

#include "runtime/core/prefetch.h"
#include "runtime/core/random.h"
#include "runtime/records/array_folder.h"
#include "runtime/text/ids.h"

namespace troupe {

/// The ids of one kind are numbered from 0, as they first appear.
using IdIndex = uint32_t;
inline constexpr IdIndex kNoId = ~IdIndex{0};

/// The ids of one kind, as keys and as they were written. It is a view.
class Vocabulary {
 public:
  Vocabulary() = default;
  Vocabulary(std::span<const uint64_t> keys, std::span<const uint64_t> text_ends,
             std::string_view texts)
      : keys_(keys), text_ends_(text_ends), texts_(texts) {}
  static Vocabulary read(ArrayFolder& folder, const std::string& name);

  size_t size() const { return keys_.size(); }
  std::span<const uint64_t> keys() const { return keys_; }
  std::string written(IdIndex id) const;
  /// For a few dozen ids that are about to be written.
  void prefetch(std::span<const IdIndex> ids) const;
  /// Takes time in proportion to the size.
  std::optional<IdIndex> find(std::string_view id) const;
  /// Into IdOrder.
  void sort(std::span<IdIndex> ids) const;

 private:
  /// Empty for an id that is its own key.
  std::string_view text(IdIndex id) const;

  std::span<const uint64_t> keys_;
  std::span<const uint64_t> text_ends_;  ///< Only as far as the last id that has a text.
  std::string_view texts_;
};

/// Numbers ids as they are read.
class Dictionary {
 public:
  Dictionary() = default;
  Dictionary(const Dictionary&) = delete;
  Dictionary& operator=(const Dictionary&) = delete;

  /// The ids keep their numbers. It must come first.
  void inherit(const Vocabulary& ids);

  void prefetch(IdKey key) const { troupe::prefetch(&entries_[home_of(key.key)]); }
  /// Throws BadContent if another id has the same key.
  IdIndex add(IdKey key, std::string_view id) {
    Entry& entry = entry_for(key.key);
    if (entry.count == 0) return append(entry, key, id);
    if (entry.check != key.check) refuse_collision(entry.count - 1, id);
    return entry.count - 1;
  }
  IdIndex add(std::string_view id) { return add(IdKey::of(id), id); }
  /// kNoId if it was never added.
  IdIndex find(std::string_view id) const;

  size_t size() const { return keys_.size(); }
  /// It lasts until the next `add`.
  Vocabulary vocabulary() const { return {keys_, text_ends_, texts_}; }
  void write(const ArrayFolder& folder, const std::string& name) const;

 private:
  struct Entry {
    uint64_t key;
    uint32_t check;
    IdIndex count;  ///< Of the ids up to this one, so 0 in a free entry.
  };

  size_t home_of(uint64_t key) const { return mix(key) & (entries_.size() - 1); }
  /// The key's entry, or the free one that it would take.
  Entry& entry_for(uint64_t key) const {
    size_t at = home_of(key);
    while (entries_[at].key != key && entries_[at].count != 0)
      at = (at + 1) & (entries_.size() - 1);
    return entries_[at];
  }
  IdIndex append(Entry& entry, IdKey key, std::string_view id);
  void grow();
  [[noreturn]] void refuse_collision(IdIndex other, std::string_view id) const;

  // A general hash map misses the cache twice for each look-up, and can prefetch only the first.
  Buffer memory_ = Buffer::allocate(16 * sizeof(Entry));
  std::span<Entry> entries_ = memory_.as<Entry>();
  std::vector<uint64_t> keys_;
  std::vector<uint64_t> text_ends_;
  std::string texts_;
};

}  // namespace troupe
