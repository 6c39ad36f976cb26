#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {

Value sum_rows(Graph& graph, Value x) {
  return graph.add(SumRows{}, {x}, {DType::f32, {graph.type(x).columns()}});
}

Value sum_squares(Graph& graph, const std::vector<Value>& tensors) {
  return graph.add(SumSquares{}, tensors, {DType::f32, {1}});
}

Value reduce(Graph& graph, Value x, Reduction kind, const std::vector<bool>& axes) {
  Shape shape = graph.type(x).shape;
  const auto is_gone = [&](int axis) { return axes[axis] || shape[axis] == 1; };
  for (int first = 0; first < std::ssize(shape); ++first) {
    if (!axes[first] || shape[first] == 1) continue;
    int end = first;
    for (; end < std::ssize(shape) && is_gone(end); ++end) shape[end] = 1;
    x = graph.add(Reduce{kind, first, end - first}, {x}, {DType::f32, shape});
  }
  return x;
}

InputGradients Reduce::gradient(Graph& graph, const Node& node, Value dy) const {
  const TensorType x = graph.type(node.inputs[0]);
  if (kind == Reduction::place_of_maximum) return {};
  if (kind == Reduction::product) throw InputError("a product over an axis has no gradient here");
  if (kind == Reduction::sum)
    return {view(graph, cast(graph, dy, x.dtype), broadcasting(graph.type(dy).shape), x.shape)};
  // Equal extremes share the gradient.
  const Value wins = map(graph, Function::equal, {node.inputs[0], node.outputs[0]});
  const Value winners = graph.add(Reduce{Reduction::sum, first_axis, axes}, {wins}, graph.type(dy));
  const Value share = map(graph, Function::divide, {dy, winners});
  return {cast(graph, map(graph, Function::multiply, {wins, share}), x.dtype)};
}

}  // namespace troupe
