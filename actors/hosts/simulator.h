#pragma once

#include "actors/hosts/venue.h"
#include "runtime/simulation/network.h"

namespace troupe {

struct Simulated {
  JobResult result;
  Load load;
};

/// Runs the job's real actors on this thread, in the virtual time and under the faults of its
/// scenario, until every node has ended. The same job and store give the same run.
Simulated simulate(const Venue& venue, const NetworkOptions& options = {});

}  // namespace troupe
