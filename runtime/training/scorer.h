#pragma once

#include "runtime/training/course.h"
#include "runtime/training/tally_keeper.h"

namespace troupe {

/// Scores units of the test split, in fp32.
class Scorer {
 public:
  Scorer(Backend& backend, const Course& course, UsersMetrics metrics);

  Tally score(uint64_t unit, const std::vector<Share>& shares);

 private:
  void score_batch(Range samples, TallyKeeper& keeper);

  const Course& course_;
  UsersMetrics metrics_;
  StepRunner runner_;
  Step step_;
};

}  // namespace troupe
