#include "runtime/simulation/effort.h"

namespace troupe {
namespace {

/// Constant, so that a clerk's errands stay in order.
constexpr Duration kChoreTime = std::chrono::milliseconds(5);
/// A backward pass costs about two forward passes.
constexpr double kScoringShare = 1.0 / 3;

}  // namespace

Duration duration_of(Effort effort, const Job& job, NodeName node, Dice& dice) {
  const double batches =
      (effort.trained_samples + kScoringShare * effort.scored_samples) / job.train.batch_size;
  if (effort.is_reading) return {};
  if (batches == 0) return kChoreTime;
  const Scenario& scenario = job.scenario;
  const double slowdown =
      scenario.stragglers.contains(node.index) ? scenario.stragglers.at(node.index) : 1;
  const double jitter = 1 + scenario.jitter * (2 * dice.unit() - 1);
  return from_seconds(batches * scenario.step_ms / 1000 * slowdown * jitter);
}

}  // namespace troupe
