#include "runtime/report/result.h"

#include <algorithm>

namespace troupe {

uint32_t WorkStats::staleness_at(double share) const {
  uint64_t total = 0;
  for (const auto& entry : staleness) total += entry.second;
  uint64_t seen = 0;
  for (const auto& [value, count] : staleness) {
    seen += count;
    if (seen >= share * total) return value;
  }
  return 0;
}

double WorkStats::useful_share(int workers) const {
  return train_seconds > 0 ? to_seconds(useful_compute) / (workers * train_seconds) : 0;
}

void JobResult::note_saved(const Manifest& newest, const Plan& plan) {
  samples = plan.samples_before(newest.lease);
  best = newest.best;
  model_digest = best ? best->digest : newest.digest();
  train_seconds = newest.train_seconds;
  rows = newest.row_counts();
}

Series JobResult::series_ending_with_model() const {
  Series ordered = series;
  const auto model =
      best ? std::ranges::find(ordered, best->lease, &MetricPoint::lease) : ordered.end();
  if (model != ordered.end()) std::rotate(model, model + 1, ordered.end());
  return ordered;
}

std::string_view JobResult::state() const {
  if (failure) return "failed";
  if (signal != 0) return "interrupted";
  return std::ranges::all_of(verdicts, &Verdict::passed) ? "succeeded" : "checks_failed";
}

int JobResult::exit_status() const {
  if (failure) return failure->exit_status();
  if (signal != 0) return 128 + signal;
  return state() == "succeeded" ? 0 : 1;
}

}  // namespace troupe
