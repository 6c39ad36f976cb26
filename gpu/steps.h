#pragma once

#include <functional>
#include <vector>

#include "gpu/device.h"

namespace troupe::gpu {

/// One kernel or library call of a program.
struct Step {
  /// Tensors, by address. No two overlap, and none is written again once another step has read it,
  /// other than by that step itself.
  std::vector<const void*> reads;
  std::vector<const void*> writes;
  std::function<void(cudaStream_t)> launch;
  /// Libraries load code on a first call, which a capture does not allow.
  bool needs_rehearsal = false;
};

/// For each step, the earlier ones that it must wait for, without those that another implies.
std::vector<std::vector<int>> find_dependencies(const std::vector<Step>& steps);

using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// The steps as a CUDA graph, in which those that do not depend on each other run side by side.
GraphExec capture(const Device& device, const std::vector<Step>& steps);

}  // namespace troupe::gpu
