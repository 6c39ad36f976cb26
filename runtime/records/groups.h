#pragma once

#include <functional>

#include "runtime/records/dictionary.h"

namespace troupe {

/// A sorted set of ids for each of some owners, such as each user's items. It is a view.
class Groups {
 public:
  using Pair = std::function<void(IdIndex owner, IdIndex member)>;

  Groups() = default;
  Groups(ArrayFolder& folder, const std::string& name)
      : ends_(folder.read<uint64_t>(name + ".ends")),
        members_(folder.read<IdIndex>(name + ".members")) {}

  /// `list` gives all pairs to its argument, and is called twice. They are sorted on the disk, not
  /// in memory. Returns how many were repeats.
  static uint64_t write(const ArrayFolder& folder, const std::string& name, size_t owners,
                        const std::function<void(const Pair&)>& list);

  size_t owners() const { return ends_.size(); }
  std::span<const IdIndex> of(IdIndex owner) const {
    if (owner >= owners()) return {};
    const size_t start = owner == 0 ? 0 : ends_[owner - 1];
    return members_.subspan(start, ends_[owner] - start);
  }
  void list(const Pair& pair) const;

 private:
  std::span<const uint64_t> ends_;
  std::span<const IdIndex> members_;
};

/// The items that a search ranks, in the order of their ids, which decides ties. It is a view.
class Candidates {
 public:
  Candidates() = default;
  explicit Candidates(ArrayFolder& folder)
      : items_(folder.read<IdIndex>("candidates")),
        places_(folder.read<uint32_t>("candidate_places")) {}

  static void write(const ArrayFolder& folder, const Vocabulary& ids, std::vector<IdIndex> items);

  std::span<const IdIndex> items() const { return items_; }
  /// Adds the places of those of `items` that are candidates, and sorts.
  void add_places(std::span<const IdIndex> items, std::vector<uint32_t>& places) const;

 private:
  std::span<const IdIndex> items_;
  std::span<const uint32_t> places_;  ///< By id; kNoId for one that is no candidate.
};

}  // namespace troupe
