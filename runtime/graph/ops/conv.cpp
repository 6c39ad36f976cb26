#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {

Value conv(Graph& graph, Value x, Value weights, std::optional<Value> bias, const Window& window) {
  const TensorType images = graph.type(x);
  require_images("conv", images.shape);
  const int64_t filters = graph.type(weights).columns();
  const int64_t groups = std::max<int64_t>(conv_groups(images, graph.type(weights)), 1);
  if (images.columns() % groups != 0 || filters % groups != 0)
    throw InputError("conv cannot split {} channels and {} filters into {} groups",
                     images.columns(), filters, groups);
  graph.require(
      "conv", "weights", weights,
      {images.dtype, {window.rows.size, window.columns.size, images.columns() / groups, filters}});
  std::vector inputs{x, weights};
  if (bias) {
    graph.require("conv", "a bias", *bias, {DType::f32, {filters}});
    inputs.push_back(*bias);
  }
  return graph.add(Conv{window}, inputs,
                   {images.dtype, slid_shape("conv", images.shape, window, filters)});
}

InputGradients Conv::gradient(Graph& graph, const Node& node, Value dy) const {
  const Value x = node.inputs[0];
  const Value weights = node.inputs[1];
  InputGradients gradients{graph.add(ConvInputGrad{window}, {dy, weights}, graph.type(x)),
                           graph.add(ConvWeightGrad{window}, {x, dy}, graph.type(weights))};
  if (node.inputs.size() > 2) gradients.emplace_back(sum_rows(graph, dy));
  return gradients;
}

}  // namespace troupe
