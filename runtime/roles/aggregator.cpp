#include "runtime/roles/aggregator.h"

#include <cmath>
#include <utility>

#include "runtime/core/overloaded.h"

namespace troupe {
namespace {

constexpr Duration kRateWindow = std::chrono::seconds(5);
constexpr double kLossSmoothing = 0.02;

}  // namespace

Aggregator::Aggregator(std::shared_ptr<const Workload> workload, std::vector<Observer*> observers)
    : workload_(std::move(workload)), observers_(std::move(observers)) {}

std::optional<Evaluated> Aggregator::take(News news) {
  std::visit(Overloaded{
                 [&](const news::Work& work) { take_work(work); },
                 [&](const news::EvaluationOpened& opened) {
                   opened_ = opened;
                   evaluation_.emplace(workload_->evaluation_units, workload_->make_scoreboard());
                   for (Observer* observer : observers_)
                     observer->on_evaluation_opened(opened.lease);
                 },
                 [&](news::UnitScored& scored) { take_unit(std::move(scored)); },
                 [&](const Generation& generation) {
                   for (Observer* observer : observers_) observer->on_generation(generation);
                 },
                 [&](const Notice& notice) {
                   for (Observer* observer : observers_) observer->on_notice(notice);
                 },
                 [&](JobResult& result) { finish(std::move(result)); },
             },
             news);
  return publish_if_complete();
}

void Aggregator::take_unit(news::UnitScored scored) {
  for (const Tally& tally : evaluation_.value().add(scored.unit, std::move(scored.tally))) {
    for (Observer* observer : observers_) observer->on_unit(tally);
  }
  if (evaluation_->is_complete()) return;
  for (Observer* observer : observers_) observer->on_partial_evaluation(*evaluation_, scored.now);
}

std::optional<Evaluated> Aggregator::publish_if_complete() {
  if (!evaluation_ || !evaluation_->is_complete()) return {};
  Evaluated evaluated{opened_.generation, MetricPoint{opened_.lease, evaluation_->metrics()}};
  evaluation_.reset();
  for (Observer* observer : observers_) {
    observer->on_evaluation(workload_->plan.epochs_before(opened_.lease), evaluated.point.metrics);
  }
  return evaluated;
}

void Aggregator::count(const Outcome& outcome) {
  if (outcome.lease.is_evaluation) return;
  if (outcome.was_refused) {
    ++stats_.refused_leases;
    return;
  }
  ++stats_.staleness[outcome.staleness];
  stats_.useful_compute += outcome.compute;
  const double loss = outcome.tally.loss_sum / outcome.tally.samples;
  loss_ = std::lerp(loss_.value_or(loss), loss, kLossSmoothing);
}

void Aggregator::take_work(const news::Work& work) {
  for (const WorkReport& report : work.reports) {
    for (const Outcome& outcome : report.outcomes) count(outcome);
    for (const Span& span : report.spans)
      stats_.phases.at(std::to_underlying(span.phase)) += span.length;
    for (Observer* observer : observers_) observer->on_work(report);
  }
  for (Observer* observer : observers_) observer->on_advance(work.applied_leases, work.now);
  if (!loss_) return;

  // A recovery takes the count back.
  if (!recent_.empty() && work.applied_leases < recent_.back().second) recent_.clear();
  recent_.emplace_back(work.now, work.applied_leases);
  while (recent_.size() > 2 && work.now - recent_.front().first > kRateWindow) recent_.pop_front();
  const auto [then, applied_then] = recent_.front();
  if (work.applied_leases == applied_then || work.now == then) return;

  const Plan& plan = workload_->plan;
  const double seconds = to_seconds(work.now - then);
  const Progress progress{
      plan.epochs_before(work.applied_leases),
      plan.epochs_before(plan.leases()),
      (plan.samples_before(work.applied_leases) - plan.samples_before(applied_then)) / seconds,
      (plan.leases() - work.applied_leases) * seconds / (work.applied_leases - applied_then),
      *loss_,
      work.now};
  for (Observer* observer : observers_) observer->on_progress(progress);
}

void Aggregator::finish(JobResult result) {
  stats_.train_seconds = result.work.train_seconds;
  stats_.repeated_leases = result.work.repeated_leases;
  stats_.redone_leases = result.work.redone_leases;
  result.work = stats_;
  if (!result.failure && result.signal == 0)
    result.verdicts = judge(workload_->job.checks, result.series_ending_with_model());
  result_ = std::move(result);
}

}  // namespace troupe
