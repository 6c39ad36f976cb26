#pragma once

#include <map>
#include <span>

#include "runtime/graph/graph.h"

namespace troupe {

/// Extends `graph` with the gradients of sum(y * dy) with respect to each of `wanted`, and returns
/// them in that order. Each has the type of its value. Throws InputError if y does not depend on
/// one of them, or only through an op that has no gradient.
std::vector<Value> gradients(Graph& graph, Value y, Value dy, std::span<const Value> wanted);

/// The same by value. Those that no gradient reaches are left out, and others may be there too.
std::map<Value, Value> all_gradients(Graph& graph, Value y, Value dy,
                                     std::span<const Value> wanted);

}  // namespace troupe
