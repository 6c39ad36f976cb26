#include <algorithm>

#include "runtime/graph/graph.h"

namespace troupe {

Value view(Graph& graph, Value x, const Strides& strides, const Shape& shape) {
  const TensorType type = graph.type(x);
  if (Strided(shape, strides, type.shape).is_contiguous() && element_count(shape) == type.size())
    return reshape(graph, x, shape);
  return graph.add(View{strides}, {x}, {type.dtype, shape});
}

InputGradients View::gradient(Graph& graph, const Node& node, Value dy) const {
  const TensorType x = graph.type(node.inputs[0]);
  std::vector<bool> is_repeated;
  for (const Stride& stride : strides) is_repeated.push_back(stride.step == 0);
  const Value summed = cast(graph, reduce(graph, dy, Reduction::sum, is_repeated), x.dtype);

  Strides back(strides.size());
  Strides places(strides.size());
  Shape shape(strides.size());
  for (int axis = 0; axis < std::ssize(strides); ++axis) {
    const auto [source, start, step] = strides[axis];
    back[source] = {axis};
    places[source] = {source, start, step == 0 ? 1 : step};
    shape[source] = graph.type(summed).shape[axis];
  }
  return {place(graph, {view(graph, summed, back, shape)}, {places}, x.shape)};
}

Value place(Graph& graph, std::vector<Value> parts, std::vector<Strides> places,
            const Shape& shape) {
  if (graph.type(parts[0]).shape == shape && places[0] == plain_strides(shape.size()))
    return parts[0];
  const bool has_f32 =
      std::ranges::any_of(parts, [&](Value part) { return graph.type(part).dtype == DType::f32; });
  return graph.add(Place{std::move(places)}, std::move(parts),
                   {has_f32 ? DType::f32 : DType::bf16, shape});
}

InputGradients Place::gradient(Graph& graph, const Node& node, Value dy) const {
  InputGradients gradients;
  for (size_t i = 0; i < parts.size(); ++i) {
    const TensorType part = graph.type(node.inputs[i]);
    gradients.emplace_back(cast(graph, view(graph, dy, parts[i], part.shape), part.dtype));
  }
  return gradients;
}

Value take(Graph& graph, Value x, Value indices, int axis) {
  TensorType type = graph.type(x);
  type.shape[axis] = graph.type(indices).size();
  graph.require("take", "indices", indices, {DType::f32, {type.shape[axis]}});
  return graph.add(Take{axis}, {x, indices}, type);
}

InputGradients Take::gradient(Graph& graph, const Node& node, Value dy) const {
  const TensorType x = graph.type(node.inputs[0]);
  return {
      cast(graph, graph.add(TakeGrad{axis}, {dy, node.inputs[1]}, {DType::f32, x.shape}), x.dtype)};
}

}  // namespace troupe
