#pragma once

#include "runtime/graph/graph.h"

namespace troupe::onnx {

/// A model's inference graph for a certain number of samples.
struct BatchGraph {
  const Graph& graph;
  int64_t row_count;
};

/// Whether each of the first `output_count` outputs has a row for each sample that depends on no
/// other sample, and neither on its position nor on their number. The two graphs are of one model,
/// and their difference shows where the batch lies. False means only that there is no proof.
bool are_rows_independent(const BatchGraph& first, const BatchGraph& second, size_t output_count);

}  // namespace troupe::onnx
