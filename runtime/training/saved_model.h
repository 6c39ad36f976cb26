#pragma once

#include <filesystem>

#include "runtime/checkpoint/catalogue.h"
#include "runtime/job/job.h"
#include "runtime/roles/device.h"

namespace troupe {

/// The checkpoint with a run's model: its best one if it keeps that, and else the newest sound one.
/// `inspect` reads what it needs, and throws DamagedCheckpoint to be given another. Throws
/// InputError if there is none.
Checkpoint find_model(const std::filesystem::path& run_folder, const Warn& warn,
                      const std::function<void(const Store&, const Manifest&)>& inspect);

/// An earlier run's model, held in memory. It answers a device as a single shard would.
class SavedModel {
 public:
  /// Throws InputError unless the run's model is the job's, with this layout and these tables.
  SavedModel(const std::filesystem::path& run_folder, const Job& job, const Layout& layout,
             const std::vector<Table>& tables, const Warn& warn);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Shares& shares() const { return shares_; }
  Shares rows(const std::vector<RowKeys>& keys);
  std::vector<uint64_t> keys(uint32_t table) const { return rows_->keys(table); }
  /// Calls take(i, the row of keys[i]) for each key. One that has no row gets zeros.
  void read_rows(uint32_t table, std::span<const uint64_t> keys,
                 const std::function<void(size_t, std::span<const float>)>& take);

  /// Calls `step` with the rows that `request` asks for, until it returns no further request.
  void serve(RowRequest request,
             const std::function<std::optional<RowRequest>(const DeviceTask&)>& step);

 private:
  Checkpoint checkpoint_;
  Shares shares_;
  std::optional<RowStore> rows_;
};

}  // namespace troupe
