#pragma once

#include "runtime/models/model.h"
#include "runtime/roles/device.h"

namespace troupe {

/// A compiled graph for one batch size, with the small buffers that it reads and writes.
struct Step {
  Step(Backend& backend, const Graph& graph, StepFields step_fields);

  StepFields fields;
  Buffer batch;
  Buffer report;
  std::unique_ptr<Program> program;
};

/// Runs steps over one split of the data, with parameters that come from the shards.
class StepRunner {
 public:
  StepRunner(Backend& backend, const Layout& layout, const Buffer& images = {});

  /// Sets the parameters for the runs that follow. They must last until those are done.
  void bind(const std::vector<Share>& shares, DType wire);
  /// Returns when the step's report, and `push` if the step has one, are written.
  void run(const Step& step, const Values& push = {});
  /// Lets go of the shards' buffers, which they can then use again.
  void unbind();

 private:
  Buffer joined(const std::vector<Share>& shares, Segment segment, size_t bytes);

  Backend& backend_;
  const Layout& layout_;
  std::array<Buffer, kInputSlots> inputs_;
  PerSegment<Buffer> joined_;
};

}  // namespace troupe
