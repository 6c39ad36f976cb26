#pragma once

#include "runtime/core/tensor.h"
#include "runtime/graph/formulas/loss.h"
#include "runtime/graph/value.h"

namespace troupe {

/// (scores [N, K], targets) -> each sample's loss, f32 [N]
struct Loss {
  LossKind kind = LossKind::cross_entropy;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (f32 dlosses [N], scores, targets) -> dscores
struct LossGrad {
  LossKind kind = LossKind::cross_entropy;
};

/// Classes, i32 [N], for cross-entropy; f32 [N, K] for the others.
TensorType target_type(LossKind kind, const Shape& scores);

Value loss(Graph& graph, Value scores, Value targets, LossKind kind);

}  // namespace troupe
