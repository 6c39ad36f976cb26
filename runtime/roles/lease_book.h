#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "runtime/job/job.h"
#include "runtime/net/messages.h"
#include "runtime/params/applied_set.h"
#include "runtime/roles/usual_time.h"

namespace troupe {

using WorkerId = uint64_t;

/// Decides who works on what, in one generation. Work that is late is given to a second worker
/// while the first goes on; whoever finishes first ends it for both.
class LeaseBook {
 public:
  struct Rules {
    Consistency consistency = Consistency::async;
    uint64_t step_leases = 1;
    uint64_t slack = 0;
    size_t slots = 2;  ///< How many leases a worker holds at once.
    uint64_t max_outstanding = std::numeric_limits<uint64_t>::max();  ///< Of training leases.
  };

  LeaseBook(const Rules& rules, uint64_t first_lease);

  void add_worker(WorkerId worker);
  void remove_worker(WorkerId worker);
  void open_evaluation(uint64_t version, uint64_t units);

  /// Fills free slots: with work to redo, then evaluation, then new leases below `barrier`.
  void grant(uint64_t barrier, Time now);
  /// Returns false, and changes nothing, if the worker does not hold that lease any more.
  bool settle(WorkerId worker, const Outcome& outcome, Time now);
  /// Marks late work, to be granted again.
  void expire(Time now);

  /// The workers whose leases changed since the last call.
  std::set<WorkerId> take_changed() { return std::exchange(changed_, {}); }
  std::vector<Lease> leases_of(WorkerId worker) const;

  const AppliedSet& applied() const { return applied_; }
  /// The first lease that has never been given out.
  uint64_t next_lease() const { return next_lease_; }
  uint64_t repeats() const { return repeats_; }

 private:
  /// Whether it is an evaluation's unit, and its index. Training sorts first.
  using Key = std::pair<bool, uint64_t>;

  struct Work {
    uint64_t version = 0;
    std::set<WorkerId> holders;
    std::optional<WorkerId> refused_from;
    int refusals = 0;
    Time granted{};
  };
  struct Holding {
    Lease lease;
    Time granted;
  };

  uint64_t version_for(uint64_t lease) const;
  void grant_again(Time now);
  void give(WorkerId worker, Key key, Time now);
  void release(WorkerId worker, Key key);
  void change_holdings(WorkerId worker, const std::function<void(std::vector<Holding>&)>& change);

  Rules rules_;
  uint64_t first_lease_;
  uint64_t next_lease_;
  AppliedSet applied_;
  Range units_to_give_;
  uint64_t evaluated_version_ = 0;

  std::map<Key, Work> open_;
  std::set<Key> to_redo_;
  std::set<Key> refused_twice_;
  std::map<WorkerId, std::vector<Holding>> holdings_;
  /// Workers with a free slot, by how many leases they hold.
  std::set<std::pair<size_t, WorkerId>> hungry_;
  std::set<WorkerId> changed_;
  std::array<UsualTime, 2> usual_;  ///< For training, and for evaluation.
  uint64_t tickets_ = 0;
  uint64_t repeats_ = 0;
};

}  // namespace troupe
