#pragma once

#include <map>
#include <optional>

#include "runtime/checkpoint/manifest.h"
#include "runtime/data/plan.h"
#include "runtime/eval/check.h"
#include "runtime/net/messages.h"

namespace troupe {

/// How the work went, since the coordinator last started.
struct WorkStats {
  std::array<Duration, kPhaseNames.size()> phases{};  ///< Summed over workers.
  Duration useful_compute{};                          ///< Spent on leases that were applied.
  double train_seconds = 0;
  std::map<uint32_t, uint64_t> staleness;  ///< How many applied leases were how stale.
  uint64_t refused_leases = 0;
  uint64_t repeated_leases = 0;  ///< Given out again because their worker was late or lost.
  uint64_t redone_leases = 0;    ///< Applied, then rolled back by a recovery.

  /// The least staleness that `share` of the applied leases did not exceed.
  uint32_t staleness_at(double share) const;
  /// The part of all workers' time that went into leases that were applied.
  double useful_share(int workers) const;
};

struct JobResult {
  std::optional<Failure> failure;
  bool was_superseded = false;  ///< The run folder now belongs to another coordinator.
  int signal = 0;               ///< The one that interrupted the job, if any did.

  /// These come from the newest checkpoint. The job's model is the best one if there is one, and
  /// else that checkpoint's.
  uint64_t samples = 0;
  std::string model_digest;
  double train_seconds = 0;
  std::optional<Best> best;
  std::map<std::string, uint64_t> rows;

  uint32_t recoveries = 0;
  Series series;
  std::vector<Verdict> verdicts;
  WorkStats work;
  std::string trace_hash;  ///< Of a simulation's packets and their times.

  void note_saved(const Manifest& newest, const Plan& plan);
  /// The series, with the best model's evaluation moved to its end.
  Series series_ending_with_model() const;
  Metrics metrics() const {
    return series.empty() ? Metrics() : series_ending_with_model().back().metrics;
  }

  /// "succeeded", "checks_failed", "failed" or "interrupted".
  std::string_view state() const;
  int exit_status() const;
  double samples_per_second() const { return train_seconds > 0 ? samples / train_seconds : 0; }
};

}  // namespace troupe
