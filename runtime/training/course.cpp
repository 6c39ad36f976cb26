#include "runtime/training/course.h"

#include "runtime/core/arithmetic.h"
#include "runtime/roles/workload.h"

namespace troupe {
namespace {

constexpr uint64_t kImageUnitBatches = 5;

}  // namespace

Course::Course(const Job& job, Dataset dataset)
    : data(std::move(dataset)),
      plan(plan_of(job.train, data.train.size())),
      model(job.model, data.train.images.type, plan.places_of(0).count),
      train_targets(data.train, model.loss(), model.outputs()),
      test_targets(data.test, model.loss(), model.outputs()),
      scoring_batch_size(std::min(job.eval.batch_size, data.test.size())) {
  const Shape& images = data.train.images.type.shape;
  if ((job.data.sampling.max_shift > 0 || job.data.sampling.flip) && images[1] * images[2] == 1) {
    throw InputError("data.augment needs images, but the samples of {} are rows of {} features",
                     data.train.files.images.string(), images[3]);
  }
}

uint64_t Course::evaluation_units() const {
  return ceil_div(data.test.size(), kImageUnitBatches * scoring_batch_size);
}

Range Course::samples_of_unit(uint64_t unit) const {
  return part_of({0, data.test.size()}, unit, kImageUnitBatches * scoring_batch_size);
}

}  // namespace troupe
