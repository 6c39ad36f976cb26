#pragma once

#include <compare>
#include <optional>
#include <vector>

namespace troupe {

class Graph;
struct Node;

/// Names a tensor of a graph.
struct Value {
  int id = -1;

  auto operator<=>(const Value&) const = default;
};

/// What a gradient rule returns: for each input of the node, its gradient if it has one.
using InputGradients = std::vector<std::optional<Value>>;

}  // namespace troupe
