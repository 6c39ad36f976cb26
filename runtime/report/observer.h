#pragma once

#include <string>

#include "runtime/net/messages.h"

namespace troupe {

struct Progress {
  double epochs_done = 0;
  double epochs = 0;
  double samples_per_second = 0;
  double seconds_left = 0;
  double loss = 0;  ///< A moving mean over training batches.
  Time now{};
};

struct Notice {
  enum class Level : uint8_t { info, warning };

  Level level = Level::info;
  std::string text;
  Time time{};
};

/// What one worker has done since it last said.
struct WorkReport {
  uint32_t worker = 0;
  std::vector<Outcome> outcomes;
  std::vector<Span> spans;
};

/// The job starts, or goes on from a checkpoint. All work from `lease` on is rolled back.
struct Generation {
  uint32_t number = 0;
  uint64_t lease = 0;
  bool is_evaluated = false;  ///< Whether the evaluation at `lease` stands.
  Time now{};
};

/// Watches a job. The aggregator calls it, one call at a time; an exception fails the job.
class Observer {
 public:
  virtual ~Observer() = default;

  /// The share of the data files that has been read, before the job starts.
  virtual void on_reading(double /*share*/) {}
  virtual void on_generation(const Generation& /*generation*/) {}
  virtual void on_progress(const Progress& /*progress*/) {}
  /// It replaces any evaluation that is not complete.
  virtual void on_evaluation_opened(uint64_t /*lease*/) {}
  /// Units come in their order.
  virtual void on_unit(const Tally& /*tally*/) {}
  virtual void on_partial_evaluation(const Evaluation& /*so_far*/, Time /*now*/) {}
  virtual void on_evaluation(double /*epochs_done*/, const Metrics& /*metrics*/) {}
  virtual void on_notice(const Notice& /*notice*/) {}
  virtual void on_work(const WorkReport& /*report*/) {}
  /// Follows the reports of the work that has brought the job this far.
  virtual void on_advance(uint64_t /*applied_leases*/, Time /*now*/) {}
};

}  // namespace troupe
