#pragma once

#include "runtime/report/pages/chart.h"
#include "runtime/report/pages/grids.h"

// The charts of a report. Of several runs, each chart has a line for each.
namespace troupe {

/// Each metric by epoch, and the ranking metrics by K.
std::vector<Chart> learning_charts(Runs runs);
/// Throughput and staleness.
std::vector<Chart> speed_charts(Runs runs);
std::vector<Chart> usage_charts(Runs runs);

}  // namespace troupe
