#pragma once

#include <map>
#include <set>

#include "actors/hosts/simulator.h"

namespace troupe::testing {

/// Checks a simulated job from outside, through its devices, back ends, disk and network.
///
/// The "model" has, on each shard, a counter for each lease. A lease's gradient is 1 at its own
/// counter, with a note of the state that it was computed from, and the back end only adds. So the
/// parameters spell out which leases they hold, whatever the protocol believes.
class Ledger final : public Observer {
 public:
  static constexpr size_t kMaxLeases = 250;

  /// The job's plan has at most kMaxLeases.
  Ledger(const Job& job, const Plan& plan);

  /// Adds an embedding table, in whose rows each lease leaves a mark of its own.
  void add_table();

  const std::shared_ptr<Workload>& workload() const { return workload_; }
  const std::shared_ptr<Store>& store() const { return store_; }
  NetworkOptions network_options();

  void on_notice(const Notice& notice) override;
  void check_end(const JobResult& result);

  /// The first one; empty if there was none.
  const std::string& violation() const { return violation_; }

 private:
  class Counting;
  class Noting;
  class Disk;

  void require(bool holds, std::string_view violation);

  std::shared_ptr<Workload> workload_;
  std::shared_ptr<Store> store_;
  std::map<int, std::set<float>> states_;  ///< All that each shard has ever been in.
  std::map<std::pair<Address, Address>, std::pair<size_t, size_t>> queued_;
  uint64_t last_saved_ = 0;
  std::string violation_;
};

}  // namespace troupe::testing
