#include <algorithm>

#include "runtime/graph/fusion.h"

namespace troupe {
namespace {

std::optional<float> single_number(const Graph& graph, Value value) {
  const Node* source = graph.producer(value);
  const auto* constant = source != nullptr ? std::get_if<Constant>(&source->op) : nullptr;
  if (constant == nullptr || graph.type(value).size() != 1) return {};
  return constant->numbers.as<const float>()[0];
}

bool is_map(const Node* node, Function function) {
  const auto* map = node != nullptr ? std::get_if<Map>(&node->op) : nullptr;
  return map != nullptr && map->function == function;
}

/// Those of a Map of `function`, if they are constants.
std::optional<Limits> limits_of(const Graph& graph, const Node* node, Function function) {
  if (!is_map(node, function)) return {};
  const auto least = single_number(graph, node->inputs[1]);
  const auto most = single_number(graph, node->inputs[2]);
  return least && most ? std::optional(Limits{*least, *most}) : std::nullopt;
}

template <class Kind>
bool is_relu(const Node* node) {
  const auto* op = node != nullptr ? std::get_if<Kind>(&node->op) : nullptr;
  return op != nullptr && op->kind == Activation::relu;
}

/// If `slope` multiplies a gradient by whether `y` lies between two limits.
std::optional<Limits> limits_behind(const Graph& graph, const Node& slope, Value y) {
  if (is_relu<ActivateGrad>(&slope)) {
    const Node* relu = graph.producer(slope.inputs[1]);
    return is_relu<Activate>(relu) && relu->inputs[0] == y ? std::optional(Limits{0})
                                                           : std::nullopt;
  }
  const Node* inside =
      is_map(&slope, Function::multiply) ? graph.producer(slope.inputs[1]) : nullptr;
  const auto limits = limits_of(graph, inside, Function::inside);
  return limits && inside->inputs[0] == y ? limits : std::nullopt;
}

void take_in_slope(const Graph& graph, Node& node, BatchNormGrad& op) {
  const Value dy = node.inputs[0];
  const Node* slope = graph.producer(dy);
  const Node* norm = graph.producer(node.inputs[3]);
  if (slope == nullptr || norm == nullptr || graph.use_count(dy) != 1) return;
  const auto limits = limits_behind(graph, *slope, norm->outputs[0]);
  if (!limits || graph.type(slope->inputs[0]) != graph.type(dy)) return;
  op.limits = *limits;
  node.inputs[0] = slope->inputs[0];
  node.inputs.push_back(norm->inputs[2]);
}

/// Null unless it is a norm that has no limits yet.
Limits* free_limits_of(Op& op) {
  Limits* limits = nullptr;
  if (auto* norm = std::get_if<BatchNorm>(&op)) limits = &norm->limits;
  if (auto* norm = std::get_if<Normalize>(&op)) limits = &norm->limits;
  return limits != nullptr && *limits == Limits{} ? limits : nullptr;
}

void move_into_norm(Graph& graph, Node& node) {
  const auto limits =
      is_relu<Activate>(&node) ? Limits{0} : limits_of(graph, &node, Function::clamp);
  if (!limits || graph.use_count(node.inputs[0]) != 1) return;
  const Node* source = graph.producer(node.inputs[0]);
  if (source == nullptr || source->outputs[0] != node.inputs[0]) return;
  Node& norm = graph.nodes()[source - graph.nodes().data()];
  Limits* own = free_limits_of(norm.op);
  if (own == nullptr || graph.type(node.inputs[0]) != graph.type(node.outputs[0])) return;
  *own = *limits;
  norm.outputs[0] = node.outputs[0];
  node.outputs.clear();
}

}  // namespace

void clamp_in_norms(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (auto* op = std::get_if<BatchNormGrad>(&node.op)) take_in_slope(graph, node, *op);
  }
  graph.prune();
  for (Node& node : graph.nodes()) move_into_norm(graph, node);
  graph.prune();
}

}  // namespace troupe
