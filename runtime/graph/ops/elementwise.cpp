#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {

Value activate(Graph& graph, Value x, Activation kind) {
  return graph.add(Activate{kind}, {x}, graph.type(x));
}

InputGradients Activate::gradient(Graph& graph, const Node& node, Value dy) const {
  const Value at = is_monotonic(kind) ? node.outputs[0] : node.inputs[0];
  return {graph.add(ActivateGrad{kind}, {dy, at}, graph.type(dy))};
}

Value add(Graph& graph, Value a, Value b) {
  graph.require("add", "a second term", b, graph.type(a));
  return graph.add(Add{}, {a, b}, graph.type(a));
}

InputGradients Add::gradient(Graph& /*graph*/, const Node& /*node*/, Value dy) { return {dy, dy}; }

Value cast(Graph& graph, Value x, DType dtype, float factor) {
  if (graph.type(x).dtype == dtype && factor == 1) return x;
  return graph.add(Cast{factor}, {x}, {dtype, graph.type(x).shape});
}

InputGradients Cast::gradient(Graph& graph, const Node& node, Value dy) const {
  return {cast(graph, dy, graph.type(node.inputs[0]).dtype, factor)};
}

Value dropout(Graph& graph, Value x, Value key, Dropout op) {
  if (op.rate < 0 || op.rate >= 1) {
    throw InputError("dropout needs a rate from 0 up to, but not including, 1; not {}", op.rate);
  }
  graph.require("dropout", "a key", key, {DType::i32, {2}});
  return graph.add(op, {x, key}, graph.type(x));
}

InputGradients Dropout::gradient(Graph& graph, const Node& node, Value dy) const {
  return {dropout(graph, dy, node.inputs[1], *this)};
}

Value reshape(Graph& graph, Value x, const Shape& shape) {
  const TensorType type = graph.type(x);
  if (element_count(shape) != type.size()) {
    throw InputError("reshape cannot turn {} into {}", to_string(type.shape), to_string(shape));
  }
  if (shape == type.shape) return x;
  return graph.add(Reshape{}, {x}, {type.dtype, shape});
}

InputGradients Reshape::gradient(Graph& graph, const Node& node, Value dy) {
  return {reshape(graph, dy, graph.type(node.inputs[0]).shape)};
}

}  // namespace troupe
