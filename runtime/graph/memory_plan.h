#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace troupe {

/// Where a value lives while a program runs.
struct Location {
  enum class Area : uint8_t { input, output, arena };

  Area area = Area::arena;
  Port port;  ///< In the arena only the offset counts.
};

struct MemoryPlan {
  static constexpr size_t kAlignment = 256;  ///< Of arena offsets. cuBLASLt assumes this much.

  std::vector<Location> locations;  ///< By value id.
  size_t arena_bytes = 0;
  /// How far the graph reaches into each slot; 0 for a slot that it does not use.
  std::vector<size_t> input_bytes;
  std::vector<size_t> output_bytes;
};

enum class Reuse : uint8_t {
  after_last_use,  ///< For nodes that run one after another. No output overlaps its node's inputs.
  never,           ///< For nodes that may run side by side.
};

/// Places every value. A Reshape's output shares its input's place, so there is nothing to run.
MemoryPlan plan_memory(const Graph& graph, Reuse reuse = Reuse::after_last_use);

}  // namespace troupe
