#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {

TensorType target_type(LossKind kind, const Shape& scores) {
  if (scores.size() != 2) {
    throw InputError("the loss needs scores [batch, outputs], but gets {}", to_string(scores));
  }
  if (kind == LossKind::cross_entropy) return {DType::i32, {scores[0]}};
  return {DType::f32, scores};
}

Value loss(Graph& graph, Value scores, Value targets, LossKind kind) {
  const Shape shape = graph.type(scores).shape;
  graph.require("the loss", "targets", targets, target_type(kind, shape));
  return graph.add(Loss{kind}, {scores, targets}, {DType::f32, {shape[0]}});
}

InputGradients Loss::gradient(Graph& graph, const Node& node, Value dy) const {
  const Value scores = node.inputs[0];
  return {graph.add(LossGrad{kind}, {dy, scores, node.inputs[1]}, graph.type(scores))};
}

}  // namespace troupe
