#pragma once

#include "runtime/core/tensor.h"
#include "runtime/graph/formulas/activation.h"
#include "runtime/graph/value.h"

namespace troupe {

/// (x) -> y
struct Activate {
  Activation kind = Activation::identity;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy, at) -> dy * formula::slope(at)
struct ActivateGrad {
  Activation kind = Activation::identity;
};

/// (a, b) -> a + b, all of one type
struct Add {
  static InputGradients gradient(Graph& graph, const Node& node, Value dy);
};

/// (x) -> x * factor, as f32 or bf16
struct Cast {
  float factor = 1;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (x, i32 key [2]) -> x * formula::DropoutMask::factor
struct Dropout {
  float rate = 0;
  uint32_t stream = 0;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (x) -> the same bytes under another shape. The memory plan makes it free.
struct Reshape {
  static InputGradients gradient(Graph& graph, const Node& node, Value dy);
};

Value activate(Graph& graph, Value x, Activation kind);
Value add(Graph& graph, Value a, Value b);
Value cast(Graph& graph, Value x, DType dtype, float factor = 1);
Value dropout(Graph& graph, Value x, Value key, Dropout op);
Value reshape(Graph& graph, Value x, const Shape& shape);

}  // namespace troupe
