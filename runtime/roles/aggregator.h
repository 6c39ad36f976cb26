#pragma once

#include <deque>
#include <variant>

#include "runtime/report/observer.h"
#include "runtime/report/result.h"
#include "runtime/roles/workload.h"

namespace troupe {

/// What the coordinator tells the aggregator.
namespace news {

struct Work {
  std::vector<WorkReport> reports;
  uint64_t applied_leases = 0;
  Time now{};
};

/// Replaces an evaluation that is not complete, which a recovery has rolled back.
struct EvaluationOpened {
  uint32_t generation = 0;
  uint64_t lease = 0;
};

struct UnitScored {
  uint64_t unit = 0;
  Tally tally;
  Time now{};
};

}  // namespace news

using News = std::variant<news::Work, news::EvaluationOpened, news::UnitScored, Generation, Notice,
                          JobResult>;

struct Evaluated {
  uint32_t generation = 0;
  MetricPoint point;
};

/// Turns the workers' results into metrics and statistics, and shows them to the observers.
class Aggregator {
 public:
  Aggregator(std::shared_ptr<const Workload> workload, std::vector<Observer*> observers);

  /// Gives the evaluation that this news completes, if any. A JobResult is the last news.
  std::optional<Evaluated> take(News news);
  /// The coordinator's result, with the statistics and checks added.
  const std::optional<JobResult>& result() const { return result_; }

 private:
  void take_work(const news::Work& work);
  void take_unit(news::UnitScored scored);
  void count(const Outcome& outcome);
  void finish(JobResult result);
  std::optional<Evaluated> publish_if_complete();

  std::shared_ptr<const Workload> workload_;
  std::vector<Observer*> observers_;
  news::EvaluationOpened opened_;
  std::optional<Evaluation> evaluation_;
  WorkStats stats_;
  std::optional<double> loss_;
  std::deque<std::pair<Time, uint64_t>> recent_;  ///< Applied leases over the last few seconds.
  std::optional<JobResult> result_;
};

}  // namespace troupe
