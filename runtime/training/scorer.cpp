#include "runtime/training/scorer.h"

#include "runtime/core/arithmetic.h"

namespace troupe {

Scorer::Scorer(Backend& backend, const Course& course, UsersMetrics metrics)
    : course_(course),
      metrics_(std::move(metrics)),
      runner_(backend, course.model.layout(), course.data.test.images.buffer),
      step_(backend,
            course.model.scoring_graph(course.data.test.images.type, course.scoring_batch_size),
            course.model.fields(course.scoring_batch_size)) {}

Tally Scorer::score(uint64_t unit, const std::vector<Share>& shares) {
  const Range samples = course_.samples_of_unit(unit);
  TallyKeeper keeper(metrics_);
  runner_.bind(shares, DType::f32);
  for (size_t batch = 0; batch < ceil_div(samples.count, course_.scoring_batch_size); ++batch) {
    score_batch(part_of(samples, batch, course_.scoring_batch_size), keeper);
  }
  runner_.unbind();
  return keeper.take();
}

void Scorer::score_batch(Range samples, TallyKeeper& keeper) {
  const StepFields& fields = step_.fields;
  const std::span picks = fields.inputs[0].in<Pick>(step_.batch);
  // Samples do not affect each other here, so a short batch is filled up with its last one.
  for (size_t i = 0; i < picks.size(); ++i) {
    picks[i] = {static_cast<int32_t>(samples.first + std::min(i, samples.count - 1))};
  }
  const Targets& targets = course_.test_targets;
  targets.write(picks, fields.targets.of(step_.batch));
  runner_.run(step_);
  keeper.add(step_, targets, samples);
}

}  // namespace troupe
