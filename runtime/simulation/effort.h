#pragma once

#include "runtime/core/clock.h"
#include "runtime/job/job.h"
#include "runtime/simulation/dice.h"

namespace troupe {

/// What a device or clerk has just done. With no samples, it was setting up or file work.
struct Effort {
  uint64_t trained_samples = 0;
  uint64_t scored_samples = 0;
  bool is_reading = false;  ///< That is counted in the step that follows.
};

/// How long the effort takes `node` in the job's scenario.
Duration duration_of(Effort effort, const Job& job, NodeName node, Dice& dice);

}  // namespace troupe
