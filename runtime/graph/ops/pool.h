#pragma once

#include "runtime/graph/ops/window.h"
#include "runtime/graph/value.h"

namespace troupe {

/// (x) -> (y, u8 winners of y's shape). A winner is the window cell that held the maximum, counted
/// row by row; the first one wins a tie. Padding never wins.
struct MaxPool {
  Window window;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy, winners) -> dx
struct MaxPoolGrad {
  Window window;
};

/// (x) -> y. Padding does not count toward a mean.
struct AveragePool {
  Window window;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy) -> dx
struct AveragePoolGrad {
  Window window;
};

Value max_pool(Graph& graph, Value x, const Window& window);
Value average_pool(Graph& graph, Value x, const Window& window);

}  // namespace troupe
