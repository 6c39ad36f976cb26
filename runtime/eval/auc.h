#pragma once

#include "runtime/eval/metrics.h"

namespace troupe {

/// A unit's `detail` has one of these for each sample.
struct ScoredSample {
  float score = 0;
  uint32_t label = 0;
};

/// Gives `auc`, from counts of the samples of all units by score and label, besides what a
/// SampleScoreboard gives. There is no `auc` if all labels are the same.
std::unique_ptr<Scoreboard> make_auc_scoreboard(uint64_t samples);

}  // namespace troupe
