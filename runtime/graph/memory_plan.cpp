#include "runtime/graph/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/core/arithmetic.h"

namespace troupe {
namespace {

/// Hands out the lowest gap that fits.
class Arena {
 public:
  size_t claim(size_t bytes) {
    size_t offset = 0;
    for (const auto& [start, end] : taken_) {
      if (start - offset >= bytes) break;
      offset = end;
    }
    const size_t end = taken_[offset] = round_up(offset + bytes, MemoryPlan::kAlignment);
    size_ = std::max(size_, end);
    return offset;
  }

  void release(size_t offset) { taken_.erase(offset); }
  size_t size() const { return size_; }

 private:
  std::map<size_t, size_t> taken_;
  size_t size_ = 0;
};

/// For each value, the one whose bytes it uses: itself, unless it is a reshaped view.
std::vector<int> find_owners(const Graph& graph) {
  std::vector<int> owners(graph.value_count());
  std::ranges::iota(owners, 0);
  for (const Node& node : graph.nodes()) {
    if (std::holds_alternative<Reshape>(node.op)) {
      owners[node.outputs[0].id] = owners[node.inputs[0].id];
    }
  }
  return owners;
}

/// For each node, the owners whose bytes are last touched by it.
std::vector<std::vector<int>> find_last_uses(const Graph& graph, const std::vector<int>& owners) {
  std::map<int, size_t> last_node;
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    for (const Value value : graph.nodes()[index].inputs) last_node[owners[value.id]] = index;
    for (const Value value : graph.nodes()[index].outputs) last_node[owners[value.id]] = index;
  }
  std::vector<std::vector<int>> last_uses(graph.nodes().size());
  for (const auto& [owner, index] : last_node) last_uses[index].push_back(owner);
  return last_uses;
}

std::vector<size_t> bind(const Graph& graph, const std::vector<Binding>& bindings,
                         Location::Area area, std::vector<Location>& locations) {
  std::vector<size_t> slot_bytes;
  for (const auto& [value, port] : bindings) {
    locations[value.id] = {area, port};
    slot_bytes.resize(std::max<size_t>(slot_bytes.size(), port.slot + 1));
    const size_t end = port.offset_bytes + graph.type(value).bytes();
    slot_bytes[port.slot] = std::max(slot_bytes[port.slot], end);
  }
  return slot_bytes;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph, Reuse reuse) {
  MemoryPlan plan;
  std::vector<Location>& locations = plan.locations;
  locations.resize(graph.value_count());
  plan.input_bytes = bind(graph, graph.inputs(), Location::Area::input, locations);
  plan.output_bytes = bind(graph, graph.outputs(), Location::Area::output, locations);

  const std::vector<int> owners = find_owners(graph);
  const auto last_uses = find_last_uses(graph, owners);
  const auto in_arena = [&](int id) { return locations[id].area == Location::Area::arena; };
  Arena arena;
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    for (const Value value : graph.nodes()[index].outputs) {
      if (owners[value.id] != value.id) {
        locations[value.id] = locations[owners[value.id]];
      } else if (in_arena(value.id)) {
        locations[value.id].port.offset_bytes = arena.claim(graph.type(value).bytes());
      }
    }
    if (reuse == Reuse::never) continue;
    for (const int owner : last_uses[index]) {
      if (in_arena(owner)) arena.release(locations[owner].port.offset_bytes);
    }
  }
  plan.arena_bytes = arena.size();
  return plan;
}

}  // namespace troupe
