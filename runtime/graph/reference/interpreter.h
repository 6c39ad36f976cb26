#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace troupe::reference {

using Numbers = std::vector<double>;

enum class Rounding : uint8_t {
  to_dtype,  ///< Each node's outputs are rounded as storing them would.
  none,      ///< For finite differences.
};

/// Runs an unfused graph with plain loops in double precision. Takes and gives one array for each
/// of the graph's inputs and outputs.
std::vector<Numbers> evaluate(const Graph& graph, const std::vector<Numbers>& inputs,
                              Rounding rounding);

Numbers load(const Array& array);
void store(const Numbers& numbers, const Array& array);

}  // namespace troupe::reference
