#pragma once

#include "runtime/graph/backend.h"
#include "tests/graph/op_cases.h"

namespace troupe::testing {

/// A compiled graph with buffers for its inputs and outputs.
class BoundGraph {
 public:
  /// Each buffer starts `shift` elements past an aligned address.
  BoundGraph(Backend& backend, const RandomGraph& g, size_t shift = 0);

  void run() { program_->run(inputs_, outputs_); }
  /// Runs, checks that the bytes around the outputs are untouched, and returns the outputs.
  std::vector<reference::Numbers> results();

 private:
  std::unique_ptr<Program> program_;
  std::vector<Buffer> inputs_;
  std::vector<Buffer> outputs_;
  std::vector<DType> output_types_;
  std::vector<Buffer> margins_;
};

/// Whole numbers, of which about `percent` are not zero. A gradient is asked for.
Value sparse_variable(RandomGraph& g, const Shape& shape, int percent);

/// Convolution, ReLU and a 2x2 max pool.
Value pooled_conv(RandomGraph& g, Value x, const Slide& slide, int64_t filters);

}  // namespace troupe::testing
