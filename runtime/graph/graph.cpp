#include "runtime/graph/graph.h"

#include <algorithm>
#include <ranges>

#include "runtime/core/error.h"

namespace troupe {
namespace {

/// Kernels index a tensor with 32 bits. Inputs, such as a whole data set, may be larger.
constexpr int64_t kMaxComputedElements = (int64_t{1} << 31) - 1;

}  // namespace

Value Graph::add_value(TensorType type) {
  types_.push_back(std::move(type));
  producers_.push_back(nodes_.size());
  return {static_cast<int>(types_.size()) - 1};
}

Value Graph::input(TensorType type, Port port) {
  inputs_.push_back({add_value(std::move(type)), port});
  producers_.back() = kNoNode;
  return inputs_.back().value;
}

void Graph::output(Value value, Port port) {
  // A node writes its result straight to the port, so bytes that live elsewhere need a copy.
  const Node* source = producer(value);
  if (source == nullptr || std::holds_alternative<Reshape>(source->op) ||
      std::ranges::contains(outputs_, value, &Binding::value)) {
    value = add(Cast{}, {value}, type(value));
  }
  outputs_.push_back({value, port});
}

std::vector<Value> Graph::add_node(Op op, std::vector<Value> inputs,
                                   std::vector<TensorType> outputs) {
  Node node{std::move(op), std::move(inputs), {}};
  for (TensorType& type : outputs) {
    if (type.size() > kMaxComputedElements) {
      throw InputError("a tensor of shape {} has more than the limit of {} elements",
                       to_string(type.shape), kMaxComputedElements);
    }
    node.outputs.push_back(add_value(std::move(type)));
  }
  return nodes_.emplace_back(std::move(node)).outputs;
}

Value Graph::add(Op op, std::vector<Value> inputs, TensorType output) {
  return add_node(std::move(op), std::move(inputs), {std::move(output)})[0];
}

void Graph::require(std::string_view op, std::string_view role, Value value,
                    const TensorType& expected) const {
  const TensorType& actual = type(value);
  if (actual == expected) return;
  throw InputError("{} needs {} of {} {}, but gets {} {}", op, role, to_string(expected.dtype),
                   to_string(expected.shape), to_string(actual.dtype), to_string(actual.shape));
}

const Node* Graph::producer(Value value) const {
  const size_t place = producers_[value.id];
  if (place == kNoNode) return nullptr;
  const auto produces = [&](const Node& node) {
    return std::ranges::contains(node.outputs, value);
  };
  if (place < nodes_.size() && produces(nodes_[place])) return &nodes_[place];
  const auto found = std::ranges::find_if(nodes_, produces);
  return found == nodes_.end() ? nullptr : &*found;
}

int Graph::use_count(Value value) const {
  auto count = std::ranges::count(outputs_, value, &Binding::value);
  for (const Node& node : nodes_) count += std::ranges::count(node.inputs, value);
  return static_cast<int>(count);
}

void Graph::prune() {
  std::vector<bool> needed(types_.size());
  for (const Binding& output : outputs_) needed[output.value.id] = true;
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs,
                                [&](Value value) -> bool { return needed[value.id]; });
  };
  for (const Node& node : std::views::reverse(nodes_)) {
    if (is_dead(node)) continue;
    for (const Value input : node.inputs) needed[input.id] = true;
  }
  std::erase_if(nodes_, is_dead);
  for (size_t place = 0; place < nodes_.size(); ++place) {
    for (const Value output : nodes_[place].outputs) producers_[output.id] = place;
  }
}

}  // namespace troupe
