#pragma once

#include "runtime/core/tensor.h"
#include "runtime/graph/formulas/pick.h"
#include "runtime/graph/value.h"

namespace troupe {

/// Builds a batch on the device that uses it, so that only its picks travel there.
/// (u8 or f32 images [M, H, W, C], i32 picks [N, kPickWords]) -> pixels * factor [N, H, W, C]
struct GatherImages {
  float factor = 1;
};

Value gather_images(Graph& graph, Value images, Value picks, float factor, DType dtype);

}  // namespace troupe
