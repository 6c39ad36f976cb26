#include "runtime/graph/fusion.h"

#include <algorithm>

#include "runtime/core/overloaded.h"

namespace troupe {
namespace {

/// A rule looks at one node and may offer a replacement with the same outputs.
using Rule = std::optional<Node> (*)(const Graph&, const Node&);

/// The producer of `value`, if nothing else needs that value.
const Node* sole_source(const Graph& graph, Value value) {
  return graph.use_count(value) == 1 ? graph.producer(value) : nullptr;
}

bool is_grouped(const Graph& graph, const Node& node) {
  const auto has_groups = [&](Value x, Value weights) {
    return conv_groups(graph.type(x), graph.type(weights)) > 1;
  };
  return std::visit(
      Overloaded{
          [&](const Conv&) { return has_groups(node.inputs[0], node.inputs[1]); },
          [&](const ConvInputGrad&) { return has_groups(node.outputs[0], node.inputs[1]); },
          [&](const ConvWeightGrad&) { return has_groups(node.inputs[0], node.outputs[0]); },
          [](const auto&) { return false; },
      },
      node.op);
}

std::optional<Node> pool_after_conv(const Graph& graph, const Node& node) {
  const auto* pool = std::get_if<MaxPool>(&node.op);
  if (pool == nullptr || !pool->window.tiles()) return {};
  const Node* source = sole_source(graph, node.inputs[0]);
  const auto* conv = source != nullptr ? std::get_if<Conv>(&source->op) : nullptr;
  if (conv == nullptr || is_grouped(graph, *source)) return {};
  return Node{PooledConv{conv->window, pool->window}, source->inputs, node.outputs};
}

std::optional<Node> gradient_through_pool(const Graph& graph, const Node& node) {
  const bool is_weight_gradient = std::holds_alternative<ConvWeightGrad>(node.op);
  if (node.inputs.empty() || is_grouped(graph, node)) return {};
  const Node* source = graph.producer(node.inputs[is_weight_gradient ? 1 : 0]);
  const auto* pool = source != nullptr ? std::get_if<MaxPoolGrad>(&source->op) : nullptr;
  if (pool == nullptr || !pool->window.tiles()) return {};
  const Value dy = source->inputs[0];
  const Value winners = source->inputs[1];
  const auto replaced = [&](Op op, std::vector<Value> inputs) -> std::optional<Node> {
    return Node{std::move(op), std::move(inputs), node.outputs};
  };
  return std::visit(Overloaded{
                        [&](const ConvInputGrad& op) {
                          return replaced(PooledConvInputGrad{op.window, pool->window},
                                          {dy, node.inputs[1], winners});
                        },
                        [&](const ConvWeightGrad& op) {
                          return replaced(PooledConvWeightGrad{op.window, pool->window},
                                          {node.inputs[0], dy, winners});
                        },
                        // Spreading only adds zeros.
                        [&](const SumRows& op) { return replaced(op, {dy}); },
                        [](const auto&) { return std::optional<Node>(); },
                    },
                    node.op);
}

void rewrite(Graph& graph, Rule rule, const AcceptsFused& accepts) {
  for (Node& node : graph.nodes()) {
    if (auto fused = rule(graph, node); fused && accepts(graph, *fused)) node = std::move(*fused);
  }
  graph.prune();
}

/// Where `op` keeps a fused activation, if it can have one.
Activation* activation_of(Op& op) {
  return std::visit(
      [](auto& held) -> Activation* {
        if constexpr (requires { held.activation; }) return &held.activation;
        return nullptr;
      },
      op);
}

/// The fused node stays where the producer was, since its other outputs may be read in between.
void absorb_activations(Graph& graph, const AcceptsFused& accepts) {
  std::vector<Node>& nodes = graph.nodes();
  for (auto node = nodes.begin(); node != nodes.end(); ++node) {
    const auto* op = std::get_if<Activate>(&node->op);
    const Node* source = op != nullptr ? sole_source(graph, node->inputs[0]) : nullptr;
    if (source == nullptr) continue;
    Node fused = *source;
    Activation* activation = activation_of(fused.op);
    if (activation == nullptr || *activation != Activation::identity) continue;
    *activation = op->kind;
    fused.outputs[0] = node->outputs[0];
    if (!accepts(graph, fused)) continue;
    nodes[source - nodes.data()] = std::move(fused);
    node->outputs.clear();
  }
  graph.prune();
}

/// The first node with an op `Kind` that passes `test`; null if there is none.
template <class Kind, class Test>
Node* find_node(Graph& graph, Test test) {
  const auto found = std::ranges::find_if(graph.nodes(), [&](const Node& node) {
    return std::holds_alternative<Kind>(node.op) && test(std::get<Kind>(node.op), node.inputs);
  });
  return found == graph.nodes().end() ? nullptr : &*found;
}

void join_product_and_loss(Graph& graph, const AcceptsFused& accepts) {
  Node* loss = find_node<Loss>(
      graph, [](Loss op, const auto&) { return op.kind == LossKind::cross_entropy; });
  if (loss == nullptr) return;
  const Value scores = loss->inputs[0];
  const Node* product = graph.producer(scores);
  const auto* op = product != nullptr ? std::get_if<MatMul>(&product->op) : nullptr;
  const Node* slopes =
      find_node<LossGrad>(graph, [&](LossGrad, const auto& in) { return in[1] == scores; });
  if (op == nullptr || op->transpose_a || !op->transpose_b || product->inputs.size() != 3 ||
      slopes == nullptr || graph.producer(slopes->inputs[0]) != nullptr ||
      graph.use_count(scores) != 2 || graph.use_count(slopes->outputs[0]) != 2)
    return;
  const auto gradient_with = [&](Value factor, bool transposes) {
    return find_node<MatMul>(graph, [&](MatMul other, const auto& in) {
      return other.transpose_a == transposes && !other.transpose_b &&
             in == std::vector{slopes->outputs[0], factor};
    });
  };
  Node* da = gradient_with(product->inputs[1], false);
  Node* db = gradient_with(product->inputs[0], true);
  if (da == nullptr || db == nullptr) return;
  Node fused{ProductLoss{}, product->inputs, {loss->outputs[0], da->outputs[0], db->outputs[0]}};
  fused.inputs.insert(fused.inputs.end(), {loss->inputs[1], slopes->inputs[0]});
  if (!accepts(graph, fused)) return;
  *loss = std::move(fused);
  da->outputs.clear();
  db->outputs.clear();
  graph.prune();
}

}  // namespace

Graph fuse(Graph graph, const AcceptsFused& accepts) {
  graph.prune();
  rewrite(graph, pool_after_conv, accepts);
  rewrite(graph, gradient_through_pool, accepts);
  join_product_and_loss(graph, accepts);
  absorb_activations(graph, accepts);
  return graph;
}

}  // namespace troupe
