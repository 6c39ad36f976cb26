#pragma once

#include <map>

#include "runtime/net/messages.h"
#include "runtime/params/applied_set.h"
#include "runtime/roles/workload.h"

namespace troupe {

/// Decides what becomes of each push to one shard, in one generation: applied once, dropped as a
/// repeat, or refused as too stale.
class Updater {
 public:
  struct Start {
    uint64_t lease = 0;
    uint64_t updates = 0;
    uint32_t step_leases = 1;
  };

  Updater(const Workload& workload, ParameterStore& store, RowStore& rows, const Start& start);

  struct Ruling {
    bool is_refused = false;
    uint32_t staleness = 0;
  };
  Ruling offer(Push push);

  void set_rate_factor(double factor) { rate_factor_ = factor; }

  /// Applies an update that is only partly filled.
  void flush();

  /// The values that held `version` leases, or null if they are gone.
  const Values* values_at(uint64_t version, DType wire);
  /// The same for rows, but nothing if they are gone.
  std::optional<Buffer> rows_at(uint64_t version, const RowKeys& keys);

  /// How many leases the values hold. Others may be accepted, but wait for their update to fill.
  uint64_t version() const { return version_; }
  const AppliedSet& accepted() const { return accepted_; }
  uint64_t updates() const { return updates_; }

 private:
  void merge_in_order();
  void merge(Push push);
  double schedule_over(uint64_t first_lease, uint64_t leases) const;

  const Workload& workload_;
  ParameterStore& store_;
  RowStore& rows_;
  uint32_t step_leases_;
  uint32_t merged_pushes_;
  double rate_;
  double rate_factor_ = 1;
  AppliedSet accepted_;
  std::map<uint64_t, Push> early_;  ///< Of a `sync` step, ahead of one that is missing.
  uint64_t pending_ = 0;
  uint64_t pending_samples_ = 0;
  uint64_t version_;
  std::optional<uint64_t> previous_version_;
  std::unique_ptr<RowStore::Snapshot> previous_rows_;
  uint64_t updates_;
};

}  // namespace troupe
