#include "runtime/roles/updater.h"

#include <utility>

namespace troupe {

Updater::Updater(const Workload& workload, ParameterStore& store, RowStore& rows,
                 const Start& start)
    : workload_(workload),
      store_(store),
      rows_(rows),
      step_leases_(start.step_leases),
      merged_pushes_(workload.merged_pushes()),
      rate_(workload.optimizer().rate),
      accepted_(start.lease),
      version_(start.lease),
      updates_(start.updates) {}

Updater::Ruling Updater::offer(Push push) {
  if (accepted_.contains(push.lease)) return {};
  if (workload_.is_sync()) {
    accepted_.insert(push.lease);
    const uint64_t lease = push.lease;
    early_.emplace(lease, std::move(push));
    merge_in_order();
    return {};
  }
  const uint64_t staleness = accepted_.size() - std::min(push.read_version, accepted_.size());
  if (staleness > workload_.max_staleness()) return {.is_refused = true};
  // Two pushes rarely share many rows, so rows gain nothing by waiting for a merge.
  const double row_rate = rows_.settings().rate * schedule_over(accepted_.size(), 1);
  rows_.apply(push.rows, push.clip_factor, {updates_, row_rate, push.samples});
  accepted_.insert(push.lease);
  merge(std::move(push));
  if (pending_ == merged_pushes_) flush();
  return {.staleness = static_cast<uint32_t>(staleness)};
}

/// Floating-point sums depend on their order, so it must not depend on who was quickest.
void Updater::merge_in_order() {
  while (auto next = early_.extract(version_ + pending_)) {
    Push& push = next.mapped();
    rows_.add_to_sum(push.rows, push.clip_factor * push.samples);
    merge(std::move(push));
    if ((version_ + pending_) % step_leases_ == 0) flush();
  }
}

void Updater::merge(Push push) {
  store_.add({std::move(push.gradient), push.samples, push.clip_factor});
  ++pending_;
  pending_samples_ += push.samples;
}

double Updater::schedule_over(uint64_t first_lease, uint64_t leases) const {
  const Plan& plan = workload_.plan;
  return rate_factor_ *
         workload_.job.train.schedule.factor(plan.epochs_before(first_lease),
                                             plan.epochs_before(first_lease + leases),
                                             plan.epochs_before(plan.leases()));
}

void Updater::flush() {
  if (pending_ == 0) return;
  const TrainSettings& train = workload_.job.train;
  const double schedule = schedule_over(version_, pending_);
  if (workload_.is_sync() && !rows_.tables().empty()) {
    previous_rows_ = rows_.snapshot();
    rows_.apply_sum(1.0F / pending_samples_,
                    {updates_, rows_.settings().rate * schedule, pending_samples_});
  }
  ParameterStore::Step step{updates_, rate_ * schedule * workload_.ramp(updates_, version_)};
  step.batch_count = pending_ * train.push_every;
  // A push weighs the same in a partly filled update as in a full one.
  if (!workload_.is_sync()) step.gradient_factor = static_cast<double>(pending_) / merged_pushes_;
  store_.apply(step);
  ++updates_;
  previous_version_ = std::exchange(version_, version_ + pending_);
  pending_ = pending_samples_ = 0;
}

const Values* Updater::values_at(uint64_t version, DType wire) {
  if (version == version_) return &store_.current(wire);
  // Another shard may still lack a lease of the step that this one has closed.
  return version == previous_version_ ? &store_.previous(wire) : nullptr;
}

std::optional<Buffer> Updater::rows_at(uint64_t version, const RowKeys& keys) {
  if (version == version_) return rows_.read(keys, RowStore::Reader::training);
  if (version != previous_version_ || !previous_rows_) return {};
  return rows_.read(keys, RowStore::Reader::training, previous_rows_.get());
}

}  // namespace troupe
