#pragma once

#include <map>
#include <unordered_map>

#include "runtime/roles/cluster_node.h"
#include "runtime/roles/lease_book.h"

namespace troupe {

/// The workers that the coordinator has heard from lately.
class WorkerRoster {
 public:
  struct Entry {
    WorkerId id;
    Address address;
    Patience silence;
    uint32_t index = 0;
    uint32_t generation = 0;  ///< The one that it has joined.
    uint64_t sequence = 0;
    bool is_ready = false;
  };

  /// Null if the status is older than one already seen.
  Entry* hear(const Address& from, uint32_t generation, const WorkerStatus& status);
  /// Spends a tick, and forgets those that are silent. One that speaks again is a new worker.
  std::vector<Entry> remove_silent();

  const std::map<WorkerId, Entry>& entries() const { return entries_; }
  int ready_count() const;

 private:
  std::map<WorkerId, Entry> entries_;
  std::unordered_map<Address, WorkerId> ids_;
  WorkerId next_id_ = 0;
};

/// Where each shard is, and what it last said in the current generation.
class ShardRoster {
 public:
  explicit ShardRoster(int shards) : addresses_(shards), statuses_(shards) {}

  /// Returns true if `from` replaces another holder of that index, whose state is then lost.
  bool hear(const Address& from, uint32_t index);
  /// Keeps the furthest status, as they may come out of order.
  void record(const ShardStatus& status);
  void begin_generation() { statuses_.assign(statuses_.size(), std::nullopt); }

  const std::vector<Address>& addresses() const { return addresses_; }
  /// The first shard that has not loaded the generation and taken `cut`, which may be 0.
  std::optional<int> first_behind(uint32_t cut) const;
  /// Whether the status of any shard has this flag.
  bool any(bool ShardStatus::* flag) const;
  /// All shards' statuses if all have tried to write `cut`; else none.
  std::vector<ShardStatus> all_written(uint32_t cut) const;

 private:
  std::vector<Address> addresses_;
  std::vector<std::optional<ShardStatus>> statuses_;
};

}  // namespace troupe
