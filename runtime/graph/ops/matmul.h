#pragma once

#include "runtime/graph/formulas/activation.h"
#include "runtime/graph/value.h"

namespace troupe {

/// (a [M, K], b [K, N], optional f32 bias [N]) -> y [M, N]. A transposed factor is stored with its
/// axes swapped.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  Activation activation = Activation::identity;  ///< Set only by fusion.

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// The gradients of the factors of the product `op`. multiply(a, b, op) adds another such product.
template <class Product, class Multiply>
InputGradients factor_gradients(const Product& op, Value a, Value b, Value dy, Multiply multiply) {
  const bool turns_a = op.transpose_a;
  const bool turns_b = op.transpose_b;
  return {turns_a ? multiply(b, dy, {turns_b, true}) : multiply(dy, b, {false, !turns_b}),
          turns_b ? multiply(dy, a, {true, turns_a}) : multiply(a, dy, {!turns_a, false})};
}

Value matmul(Graph& graph, Value a, Value b, std::optional<Value> bias = {}, MatMul op = {});

}  // namespace troupe
