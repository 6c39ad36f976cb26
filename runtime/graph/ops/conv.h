#pragma once

#include "runtime/graph/formulas/activation.h"
#include "runtime/graph/ops/window.h"
#include "runtime/graph/value.h"

namespace troupe {

/// (x [N, H, W, C], weights [rows, columns, C / groups, K], optional f32 bias [K]) -> y [N, H', W',
/// K] Each group of neighbouring filters sees one group of neighbouring channels.
struct Conv {
  Window window;
  Activation activation = Activation::identity;  ///< Set only by fusion.

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy, weights) -> dx
struct ConvInputGrad {
  Window window;
};

/// (x, dy) -> dweights
struct ConvWeightGrad {
  Window window;
};

inline int64_t conv_groups(const TensorType& x, const TensorType& weights) {
  return x.columns() / weights.shape[2];
}

Value conv(Graph& graph, Value x, Value weights, std::optional<Value> bias, const Window& window);

}  // namespace troupe
