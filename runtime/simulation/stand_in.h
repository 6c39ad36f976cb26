#pragma once

#include "runtime/roles/workload.h"

namespace troupe {

/// A workload with the batches of a real one, but a token of a model and no arithmetic.
struct StandIn {
  Workload workload;
  double frame_scale = 1;  ///< The real model's bytes over the token's.
};

StandIn stand_in_for(const Workload& real);

}  // namespace troupe
