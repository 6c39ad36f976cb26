#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {

Value unit_rows(Graph& graph, Value x, float length) {
  if (const Shape& shape = graph.type(x).shape; shape.size() != 2)
    throw InputError("unit_rows needs rows [batch, width], but gets {}", to_string(shape));
  return graph.add(UnitRows{length}, {x}, graph.type(x));
}

InputGradients UnitRows::gradient(Graph& graph, const Node& node, Value dy) const {
  return {graph.add(UnitRowsGrad{length}, {dy, node.inputs[0]}, graph.type(dy))};
}

Value pair_dots(Graph& graph, Value x, PairDots op) {
  const TensorType type = graph.type(x);
  if (type.shape.size() != 2 || int64_t{op.count} * op.width > type.columns()) {
    throw InputError("pair_dots needs rows of {} vectors of width {}, but gets {}", op.count,
                     op.width, to_string(type.shape));
  }
  return graph.add(op, {x}, {type.dtype, {type.rows(), 1}});
}

InputGradients PairDots::gradient(Graph& graph, const Node& node, Value dy) const {
  const Value x = node.inputs[0];
  return {graph.add(PairDotsGrad{count, width}, {dy, x}, graph.type(x))};
}

Value batch_matmul(Graph& graph, Value a, Value b, BatchMatMul op) {
  const TensorType left = graph.type(a);
  const TensorType right = graph.type(b);
  if (left.shape.size() != 3 || right.shape.size() != 3 || left.dtype != right.dtype ||
      left.shape[0] != right.shape[0] ||
      left.shape[op.transpose_a ? 1 : 2] != right.shape[op.transpose_b ? 2 : 1]) {
    throw InputError("batch_matmul cannot multiply {} {} by {} {}", to_string(left.dtype),
                     to_string(left.shape), to_string(right.dtype), to_string(right.shape));
  }
  return graph.add(
      op, {a, b},
      {left.dtype,
       {left.shape[0], left.shape[op.transpose_a ? 2 : 1], right.shape[op.transpose_b ? 1 : 2]}});
}

InputGradients BatchMatMul::gradient(Graph& graph, const Node& node, Value dy) const {
  return factor_gradients(
      *this, node.inputs[0], node.inputs[1], dy,
      [&](Value a, Value b, BatchMatMul op) { return batch_matmul(graph, a, b, op); });
}

}  // namespace troupe
