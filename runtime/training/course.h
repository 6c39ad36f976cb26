#pragma once

#include "runtime/data/targets.h"
#include "runtime/job/job.h"
#include "runtime/models/model.h"

namespace troupe {

/// A job's model and data, loaded and found to fit each other.
struct Course {
  /// Throws InputError.
  Course(const Job& job, Dataset dataset);

  /// An evaluation's unit is a few batches of test samples.
  uint64_t evaluation_units() const;
  Range samples_of_unit(uint64_t unit) const;

  Dataset data;
  Plan plan;
  Model model;
  Targets train_targets;
  Targets test_targets;
  uint64_t scoring_batch_size;
};

}  // namespace troupe
