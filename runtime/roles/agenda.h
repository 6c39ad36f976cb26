#pragma once

#include <optional>

#include "runtime/net/messages.h"

namespace troupe {

/// Decides when one generation cuts, to evaluate or to save, and when the job is over. No lease at
/// or above the barrier is given out until the cut there is taken.
class Agenda {
 public:
  struct Rules {
    uint64_t leases = 0;
    uint64_t evaluation_period = 0;  ///< In leases; 0 for only at the end.
    uint64_t alignment = 1;          ///< Cuts fall on multiples of this, so as not to split a step.
    bool saves_evaluations = false;
  };
  struct Start {
    uint64_t lease = 0;
    bool is_saved = false;
    bool is_evaluated = false;
  };

  Agenda(const Rules& rules, const Start& start);

  uint64_t barrier() const;
  /// The cut to order, now that all leases below `applied` are applied, if one is due.
  std::optional<Cut> begin_cut(uint64_t applied);
  void cut_taken();
  /// Gives out nothing from `lease` on until the evaluation there is finished.
  void hold_at(uint64_t lease) { held_at_ = lease; }
  void evaluation_finished();
  /// Ends the job early at `lease`, which is evaluated and from which nothing has been given out.
  void end_at(uint64_t lease);
  void save_finished(bool succeeded);

  /// Plans a save as soon as the leases below `next_lease` are in. Returns false, and does not, if
  /// another is planned or under way.
  bool request_save(uint64_t next_lease);
  /// Plans a cut of any kind as soon as the leases below `next_lease` are in.
  void request_cut(uint64_t next_lease);
  /// Ends the job, evaluated and saved, once they are. Returns whether that is sooner than planned.
  bool finish_at(uint64_t next_lease);
  /// Plans one last save, and nothing after it.
  void stop(uint64_t next_lease);

  bool is_evaluating() const { return is_evaluating_; }
  bool is_stopping() const { return stop_at_.has_value(); }
  bool is_complete() const;
  bool has_stopped() const { return stop_at_ && saved_ == stop_at_ && !saving_; }

 private:
  uint64_t aligned(uint64_t lease) const;
  uint64_t evaluation_after(uint64_t lease) const;

  Rules rules_;
  uint64_t start_;
  std::optional<uint64_t> evaluate_at_;
  std::optional<uint64_t> save_at_;
  std::optional<uint64_t> cut_at_;
  std::optional<uint64_t> stop_at_;
  std::optional<uint64_t> held_at_;
  std::optional<Cut> taking_;
  std::optional<uint64_t> saving_;
  std::optional<uint64_t> saved_;
  std::optional<uint64_t> evaluated_;
  bool is_evaluating_ = false;
  uint32_t cuts_ = 0;
};

}  // namespace troupe
