#include "runtime/training/trainer.h"

#include <cmath>
#include <numeric>

#include "runtime/core/error.h"

#include "runtime/roles/workload.h"

namespace troupe {

void require_finite_batch(double sum, uint64_t batch, const Plan& plan) {
  if (std::isfinite(sum)) return;
  throw RunError(
      "batch {} (epoch {}) has a gradient or loss that is NaN or infinite, and was not "
      "applied; try a lower train.optimizer.lr, or set train.clip_norm, and check the data for NaN "
      "and for indices beyond a lookup's table",
      batch, batch / plan.epoch_batches() + 1);
}

float clip_factor_for(double norm, std::optional<double> clip_norm) {
  return clip_norm && norm > *clip_norm ? static_cast<float>(*clip_norm / norm) : 1.0F;
}

Trainer::Trainer(Backend& backend, const Lesson& lesson, const Job& job, const Options& options,
                 const Clock& clock)
    : backend_(backend),
      plan_(lesson.plan),
      layout_(lesson.layout),
      clock_(clock),
      wire_(options.precision.wire),
      clip_norm_(Workload{job, plan_, layout_}.choose_clip_norm()),
      dropout_keys_(job.train.seed, Purpose::dropout),
      runner_(backend, layout_, lesson.images) {
  for (const uint64_t batch : {uint64_t{0}, plan_.epoch_batches() - 1}) {
    const size_t size = plan_.places_of(batch).count;
    if (steps_.contains(size)) continue;
    const Step& step =
        steps_.emplace(size, lesson.make_step(backend, size, options.precision)).first->second;
    std::ranges::fill(step.fields.sample_weights.in<float>(step.batch), 1.0F / size);
  }
  while (pools_.size() < kSegments.size()) {
    pools_.emplace_back([this, on_host = options.pushes_from_host](size_t bytes) {
      return on_host ? backend_.allocate_host(bytes) : backend_.allocate(bytes);
    });
  }
  if (job.train.push_every > 1) {
    one_batch_ = allocate_values(wire_);
    sum_ = allocate_values(DType::f32);
  }
}

Values Trainer::allocate_values(DType wire) {
  Values values{wire};
  for (const Segment segment : kSegments) {
    values.segments[segment] = backend_.allocate(layout_.bytes(segment, wire));
  }
  return values;
}

Trained Trainer::train(uint64_t lease, const std::vector<Share>& shares, Feeder& feeder) {
  Trained trained{{{wire_}}};
  Gradient& gradient = trained.gradient;
  for (const Segment segment : kSegments) {
    gradient.values.segments[segment] = pools_[segment].take(layout_.bytes(segment, wire_));
  }
  runner_.bind(shares, wire_);
  if (const Range batches = plan_.batches_of(lease); batches.count == 1) {
    gradient.clip_factor = run_batch(batches.first, feeder, gradient.values, trained);
    feeder.collect(batches.first, step_for(batches.first), 1);
  } else {
    run_batches(lease, feeder, trained);
  }
  runner_.unbind();
  return trained;
}

float Trainer::run_batch(uint64_t batch, Feeder& feeder, const Values& gradient, Trained& trained) {
  const Time started = clock_.now();
  const Step& step = step_for(batch);
  const StepFields& fields = step.fields;
  const std::span key = fields.dropout_key.in<uint32_t>(step.batch);
  std::copy_n(dropout_keys_.at(batch).begin(), key.size(), key.begin());
  feeder.fill(batch, step);
  trained.reading += clock_.now() - started;

  runner_.run(step, gradient);

  const std::span losses = fields.losses.in<const float>(step.report);
  const double loss_sum = std::accumulate(losses.begin(), losses.end(), 0.0);
  const double norm = std::sqrt(double{fields.gradient_squares.in<float>(step.report)[0]});
  require_finite_batch(norm + loss_sum + fields.statistic_squares.in<float>(step.report)[0], batch,
                       plan_);
  trained.gradient.samples += losses.size();
  trained.loss_sum += loss_sum;
  return clip_factor_for(norm, clip_norm_);
}

void Trainer::run_batches(uint64_t lease, Feeder& feeder, Trained& trained) {
  const Range batches = plan_.batches_of(lease);
  const auto all_samples =
      static_cast<float>(plan_.samples_before(lease + 1) - plan_.samples_before(lease));
  for (uint64_t batch = batches.first; batch < batches.end(); ++batch) {
    const float clip = run_batch(batch, feeder, one_batch_, trained);
    const auto samples = static_cast<float>(plan_.places_of(batch).count);
    feeder.collect(batch, step_for(batch), samples * clip / all_samples);
    for (const Segment segment : kSegments) {
      if (sum_.segments[segment].empty()) continue;
      backend_.scale(sum_[segment], one_batch_[segment],
                     samples * (segment == kStatistics ? 1 : clip),
                     batch == batches.first ? Backend::Write::replace : Backend::Write::add);
    }
  }
  for (const Segment segment : kSegments) {
    if (sum_.segments[segment].empty()) continue;
    // The push may be in host memory, where a GPU's arithmetic does not reach.
    backend_.scale(one_batch_[segment], sum_[segment], 1.0F / trained.gradient.samples,
                   Backend::Write::replace);
    backend_.copy(trained.gradient.values.segments[segment], one_batch_.segments[segment]);
  }
  backend_.finish();
}

}  // namespace troupe
