#pragma once

#include "gpu/device.h"

namespace troupe::gpu {

/// A program that replays a CUDA graph. The graph's addresses are fixed, so a run copies its inputs
/// in and its outputs out, with one launch each way. Only data sets are read where they lie.
std::unique_ptr<Program> compile_program(Device& device, const Graph& graph);

}  // namespace troupe::gpu
