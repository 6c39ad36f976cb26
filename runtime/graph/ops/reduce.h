#pragma once

#include "runtime/graph/value.h"

namespace troupe {

/// (x [..., C]) -> f32 [C]
struct SumRows {};

/// (any number of f32 or bf16 tensors) -> f32 [1]. Not finite if any element is not.
struct SumSquares {};

Value sum_rows(Graph& graph, Value x);
Value sum_squares(Graph& graph, const std::vector<Value>& tensors);

}  // namespace troupe
