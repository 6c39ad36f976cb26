#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {

Value matmul(Graph& graph, Value a, Value b, std::optional<Value> bias, MatMul op) {
  const TensorType left = graph.type(a);
  const TensorType right = graph.type(b);
  if (left.shape.size() != 2 || right.shape.size() != 2 || left.dtype != right.dtype ||
      left.shape[op.transpose_a ? 0 : 1] != right.shape[op.transpose_b ? 1 : 0]) {
    throw InputError("matmul cannot multiply {} {} by {} {}", to_string(left.dtype),
                     to_string(left.shape), to_string(right.dtype), to_string(right.shape));
  }
  const Shape shape{left.shape[op.transpose_a ? 1 : 0], right.shape[op.transpose_b ? 0 : 1]};
  std::vector inputs{a, b};
  if (bias) {
    graph.require("matmul", "a bias", *bias, {DType::f32, {shape[1]}});
    inputs.push_back(*bias);
  }
  return graph.add(op, inputs, {left.dtype, shape});
}

InputGradients MatMul::gradient(Graph& graph, const Node& node, Value dy) const {
  InputGradients gradients =
      factor_gradients(*this, node.inputs[0], node.inputs[1], dy,
                       [&](Value a, Value b, MatMul op) { return matmul(graph, a, b, {}, op); });
  if (node.inputs.size() > 2) gradients.emplace_back(sum_rows(graph, dy));
  return gradients;
}

}  // namespace troupe
