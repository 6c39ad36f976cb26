#pragma once

#include "runtime/net/messages.h"
#include "runtime/roles/workload.h"

namespace troupe {

/// The users' actors in one generation, as the coordinator keeps them. It holds each one's state
/// and mailbox, and lends them out for one turn at a time. So a turn that is lost is taken again,
/// by any node, and its deeds count once.
class Company {
 public:
  Company(const Workload& workload, const Steering& saved, const Series& series);

  void announce(const MetricPoint& point);
  /// A lease has been applied, and `applied` are now.
  void count(const Tally& tally, uint64_t applied);
  void tick();

  /// The turns that are new, or unanswered for a while.
  std::vector<Turn> take_due_turns(uint32_t generation);
  /// Returns the lines that the actor logs. Throws RunError if a deed cannot be done.
  std::vector<std::string> settle(const TurnTaken& taken);

  /// The name of an actor that training waits for; empty if there is none.
  std::string awaited() const;
  const Steering& steering() const { return steering_; }
  /// The caller clears it once it has planned the save.
  bool wants_save = false;

 private:
  /// What is not saved of an actor.
  struct Turns {
    uint64_t taken = 0;
    std::optional<Duration> unanswered_for;
    size_t mailbox_bytes = 0;
  };

  void post(size_t actor, Cue cue);
  void post(size_t actor, const MetricPoint& point);
  void perform(size_t actor, const Deed& deed, uint32_t holds);

  const Workload* workload_;
  Steering steering_;
  std::vector<Turns> turns_;
  Tally since_progress_;
  uint64_t progress_at_ = 0;
};

}  // namespace troupe
