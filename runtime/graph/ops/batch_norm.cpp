#include "runtime/graph/graph.h"

namespace troupe {
namespace {

/// Checks that each input after the first holds one number for each of the first's channels.
TensorType per_channel_type(const Graph& graph, const std::vector<Value>& inputs) {
  TensorType type{DType::f32, {graph.type(inputs[0]).columns()}};
  for (size_t i = 1; i < inputs.size(); ++i) {
    graph.require("batch_norm", "per-channel inputs", inputs[i], type);
  }
  return type;
}

}  // namespace

Normalized batch_norm(Graph& graph, Value x, Value scale, Value shift, BatchNorm op) {
  const std::vector inputs{x, scale, shift};
  const TensorType statistic = per_channel_type(graph, inputs);
  const auto outputs = graph.add_node(op, inputs, {graph.type(x), statistic, statistic});
  return {outputs[0], outputs[1], outputs[2]};
}

Value normalize(Graph& graph, Value x, Value scale, Value shift, Value mean, Value variance,
                Normalize op) {
  const std::vector inputs{x, scale, shift, mean, variance};
  per_channel_type(graph, inputs);
  return graph.add(op, inputs, graph.type(x));
}

InputGradients BatchNorm::gradient(Graph& graph, const Node& node, Value dy) const {
  const Value x = node.inputs[0];
  const Value scale = node.inputs[1];
  const auto outputs =
      graph.add_node(BatchNormGrad{epsilon}, {dy, x, scale, node.outputs[1], node.outputs[2]},
                     {graph.type(x), graph.type(scale), graph.type(scale)});
  return {outputs.begin(), outputs.end()};
}

}  // namespace troupe
