#include "runtime/graph/gradient.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace troupe {
namespace {

InputGradients apply_rule(Graph& graph, const Node& node, Value dy) {
  return std::visit(
      [&](const auto& op) -> InputGradients {
        if constexpr (requires { op.gradient(graph, node, dy); }) {
          return op.gradient(graph, node, dy);
        } else {
          return {};
        }
      },
      node.op);
}

}  // namespace

std::map<Value, Value> all_gradients(Graph& graph, Value y, Value dy,
                                     std::span<const Value> wanted) {
  graph.require("the gradient", "a seed", dy, graph.type(y));
  std::vector<bool> leads_to_wanted(graph.value_count());
  for (const Value value : wanted) leads_to_wanted[value.id] = true;
  const auto is_needed = [&](Value value) -> bool { return leads_to_wanted[value.id]; };
  for (const Node& node : graph.nodes())
    leads_to_wanted[node.outputs[0].id] =
        is_needed(node.outputs[0]) || std::ranges::any_of(node.inputs, is_needed);

  std::map<Value, Value> known{{y, dy}};
  // Rules add nodes, so each is given a copy of its own. Gradients that nobody wants are pruned.
  for (size_t index = graph.nodes().size(); index-- > 0;) {
    const Node node = graph.nodes()[index];
    const auto output = known.find(node.outputs[0]);
    if (output == known.end() || !is_needed(output->first)) continue;
    const InputGradients inputs = apply_rule(graph, node, output->second);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      const auto [entry, is_first] = known.emplace(node.inputs[i], *inputs[i]);
      if (!is_first) entry->second = add(graph, entry->second, *inputs[i]);
    }
  }
  return known;
}

std::vector<Value> gradients(Graph& graph, Value y, Value dy, std::span<const Value> wanted) {
  const std::map<Value, Value> known = all_gradients(graph, y, dy, wanted);
  std::vector<Value> result;
  for (const Value value : wanted) {
    if (!known.contains(value)) {
      throw InputError("no gradient reaches a tensor of shape {}",
                       to_string(graph.type(value).shape));
    }
    result.push_back(known.at(value));
  }
  return result;
}

}  // namespace troupe
