#include <algorithm>
#include <set>
#include <utility>

#include "runtime/core/overloaded.h"
#include "runtime/graph/fusion.h"

namespace troupe {
namespace {

/// Keeps one chain open. Other nodes go ahead of it, until one needs its results.
class Chainer {
 public:
  Chainer(Graph& graph, const ChainOptions& options)
      : graph_(graph), options_(options), uses_(graph.value_count()) {
    for (const Binding& output : graph.outputs()) ++uses_[output.value.id];
    for (const Node& node : graph.nodes()) {
      for (const Value input : node.inputs) ++uses_[input.id];
    }
  }

  void run() {
    for (Node& node : std::exchange(graph_.nodes(), {})) take(std::move(node));
    close();
  }

 private:
  int64_t size_of(const Node& node) const { return graph_.type(node.outputs[0]).size(); }

  void take(Node node) {
    const bool follows =
        std::ranges::any_of(node.inputs, [&](Value x) { return made_.contains(x); });
    const bool fits = !links_.empty() && links_.size() < options_.max_link_count &&
                      size_of(node) == size_of(links_[0]);
    const bool may_join = !options_.starts_only_at_general_ops || (follows && fits);
    const bool is_link = std::visit(Overloaded{
                                        [](const Map&) { return true; },
                                        [&](const Add&) { return may_join; },
                                        [&](const Activate&) { return may_join; },
                                        [&](const ActivateGrad&) { return may_join; },
                                        [&](const Cast& op) { return may_join && op.factor == 1; },
                                        [](const View&) { return true; },
                                        [&](const Reshape&) { return follows && fits; },
                                        [](const auto&) { return false; },
                                    },
                                    node.op);
    const bool is_smaller = !links_.empty() && size_of(node) < size_of(links_[0]);
    if (!is_link || (is_smaller && !follows)) {
      if (follows) close();
      return graph_.nodes().push_back(std::move(node));
    }
    // A View reads its elements in another order than they are made in.
    if (!fits || (follows && std::holds_alternative<View>(node.op))) close();
    made_.insert(node.outputs[0]);
    links_.push_back(std::move(node));
  }

  void close() {
    std::vector<Node> links = std::exchange(links_, {});
    const std::set<Value> made = std::exchange(made_, {});
    if (links.size() == 1) graph_.nodes().push_back(std::move(links[0]));
    if (links.size() <= 1) return;
    Node chain;
    for (const Node& link : links) {
      for (const Value input : link.inputs) {
        if (made.contains(input)) {
          --uses_[input.id];
        } else if (!std::ranges::contains(chain.inputs, input)) {
          chain.inputs.push_back(input);
        }
      }
    }
    for (const Value value : made) {
      if (uses_[value.id] > 0) chain.outputs.push_back(value);
    }
    chain.op = Chain{std::make_shared<std::vector<Node>>(std::move(links))};
    graph_.nodes().push_back(std::move(chain));
  }

  Graph& graph_;
  ChainOptions options_;
  std::vector<int> uses_;
  std::vector<Node> links_;
  std::set<Value> made_;
};

}  // namespace

void form_chains(Graph& graph, const ChainOptions& options) {
  graph.prune();
  Chainer(graph, options).run();
  graph.prune();
}

}  // namespace troupe
