#include "runtime/roles/workload.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/arithmetic.h"

namespace troupe {
namespace {

/// Optimizers cope with this many gradients under way. At about a dozen they fall apart.
constexpr uint32_t kToleratedGradients = 4;
/// Stale gradients do their harm early, while the loss is steep and changes quickly.
constexpr double kRampUpdates = 400;
constexpr double kRampShare = 0.4;
/// SGD diverges if its rate rises by more than the job's own in this many updates.
constexpr double kUpdatesPerRateIncrease = 50;
/// Up to this rate, over 1 - momentum, it need not rise slowly.
constexpr double kSafeEffectiveRate = 0.2;
/// The most that one gradient may move the weights, relative to their first norm.
constexpr double kMaxRelativeStep = 0.08;
/// With a shorter ramp, a job has no time to recover from an overshoot, so that bound shrinks.
constexpr double kFullStepRampUpdates = 120;
/// That of a linear classifier. A model that starts near zero must still be able to move.
constexpr double kMinWeightNorm = 3;
/// Rows overshoot early on, and need this many rounds of stale pushes to settle.
constexpr uint64_t kMinRoundCount = 12;

uint32_t gradients_under_way(const Workload& workload) {
  const uint32_t count = workload.job.cluster.workers * (workload.job.train.overlap ? 2 : 1);
  return std::min<uint64_t>(count, workload.get_max_outstanding_leases());
}

double compute_ramp_length(const Workload& workload) {
  return std::min(kRampUpdates, kRampShare * workload.plan.leases() / workload.merged_pushes());
}

double compute_initial_norm(const Layout& layout) {
  double squares = 0;
  for (const Parameter& parameter : layout.parameters()) {
    if (parameter.segment != kWeights || parameter.is_frozen) continue;
    const Initializer& first = parameter.initializer;
    squares += parameter.size() * (first.centre * first.centre + first.spread * first.spread / 3.0);
    for (const double value : first.values.as<const float>()) squares += value * value;
  }
  return std::sqrt(squares);
}

}  // namespace

uint32_t Workload::merged_pushes() const {
  const uint32_t under_way = gradients_under_way(*this);
  // A gradient is then about two updates old, however many workers there are.
  const uint32_t automatic = under_way <= kToleratedGradients ? 1 : ceil_div(under_way, 2U);
  return job.train.merge.value_or(
      std::min(automatic, job.train.max_staleness.value_or(automatic) + 1));
}

uint32_t Workload::max_staleness() const {
  // Rows are fetched for each lease that a worker holds.
  const uint32_t under_way =
      tables.empty() ? gradients_under_way(*this) : job.cluster.workers * lease_slots();
  return job.train.max_staleness.value_or(std::max(4 * std::max(under_way, merged_pushes()), 16U));
}

/// Without dense parameters, the answer to a push brings nothing that the next lease needs.
bool Workload::runs_ahead() const {
  return is_sync() || job.train.overlap || layout.parameters().empty();
}

/// An adaptive optimizer needs no help: it divides by the size of its gradients.
OptimizerSettings Workload::optimizer() const {
  OptimizerSettings settings = job.train.optimizer;
  auto* sgd = std::get_if<Sgd>(&settings.rule);
  if (sgd == nullptr || settings.make_users || is_sync()) return settings;
  // Merging makes updates rarer and less noisy, so each can be larger.
  const double safe_factor = std::max(compute_ramp_length(*this) / kUpdatesPerRateIncrease,
                                      kSafeEffectiveRate * (1 - sgd->momentum) / settings.rate);
  settings.rate *= std::clamp(safe_factor, 1.0, std::sqrt(merged_pushes()));
  // Momentum moves the values on while a gradient is computed, and a late push then overshoots. So
  // workers are shown where the momentum will have taken them by then.
  const double delay = (gradients_under_way(*this) - 1.0) / merged_pushes();
  const double drift = sgd->momentum * (1 - std::pow(sgd->momentum, delay)) / (1 - sgd->momentum);
  sgd->lookahead += static_cast<float>(drift);
  return settings;
}

double Workload::ramp(uint64_t update, uint64_t lease) const {
  if (is_sync() || merged_pushes() == 1) return 1;
  const double length = compute_ramp_length(*this);
  // Stale gradients keep the model oscillating, so a job that stopped at full rate would end at a
  // random point of that.
  const double remaining_updates = static_cast<double>(plan.leases() - lease) / merged_pushes();
  return std::min({(update + 1) / length, remaining_updates / (length / 2), 1.0});
}

/// An overshoot gives a huge gradient, which momentum repeats until the activations are dead. A
/// regression's weights may have to grow without bound, so it is not clipped.
std::optional<double> Workload::choose_clip_norm() const {
  const OptimizerSettings settings = optimizer();
  const auto* sgd = std::get_if<Sgd>(&settings.rule);
  if (job.train.clip_norm || sgd == nullptr || settings.make_users || settings.rate == 0 ||
      is_sync() || gradients_under_way(*this) <= 2 || job.recommender ||
      job.model.loss == LossKind::squared_error)
    return job.train.clip_norm;
  const double share =
      merged_pushes() == 1 ? 1 : std::min(compute_ramp_length(*this) / kFullStepRampUpdates, 1.0);
  return share * kMaxRelativeStep * std::max(compute_initial_norm(layout), kMinWeightNorm) *
         (1 - sgd->momentum) / settings.rate;
}

uint64_t Workload::get_max_outstanding_leases() const {
  if (is_sync() || tables.empty()) return std::numeric_limits<uint64_t>::max();
  return std::max(plan.leases() / kMinRoundCount, uint64_t{kToleratedGradients * lease_slots()});
}

Plan plan_of(const TrainSettings& train, uint64_t epoch_samples) {
  return Plan({epoch_samples, train.batch_size, train.push_every, train.epochs, train.max_batches});
}

}  // namespace troupe
