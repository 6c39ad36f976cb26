#include "gpu/cuda_program.h"

#include <algorithm>

#include "gpu/lowering.h"
#include "gpu/memory.h"
#include "runtime/core/error.h"
#include "runtime/graph/fusion.h"
#include "runtime/graph/memory_plan.h"

namespace troupe::gpu {
namespace {

/// Up to this size a kernel crosses the bus sooner than a copy engine can be started.
constexpr size_t kMaxPinnedMoveBytes = size_t{64} << 10U;

/// Gathers the copies that a kernel can make into as few launches as possible.
class Mover {
 public:
  explicit Mover(const Device& device) : device_(device) {}

  /// Copies between the program's own memory and a caller's, of which one is `theirs`.
  void copy(const Buffer& to, const Buffer& from, const Buffer& theirs) {
    if (theirs.empty()) return;
    if (theirs.memory() == device_.gpu() ||
        (theirs.size() <= kMaxPinnedMoveBytes && is_pinned(theirs))) {
      add({to.data(), from.data(), from.size()});
    } else {
      device_.copy(to.data(), from.data(), from.size());
    }
  }

  void store_address(void* cell, const void* address) { add({cell, address, 0}); }

  void flush() {
    if (moves_.count > 0) launch(moves_, device_.stream());
    moves_ = {};
  }

 private:
  void add(const Moves::Move& move) {
    if (moves_.count == Moves::kCapacity) flush();
    moves_.moves[moves_.count++] = move;
  }

  const Device& device_;
  Moves moves_;
};

/// An input that only GatherImages reads, and only a little of.
struct DataSet {
  Port port;
  size_t bytes = 0;
  Buffer address_cell;
  Buffer stand_in;  ///< For a caller who did not make the data set resident.
};

bool is_data_set(const Graph& graph, Value value) {
  const auto gathers = std::ranges::count_if(graph.nodes(), [&](const Node& node) {
    return std::holds_alternative<GatherImages>(node.op) && node.inputs[0] == value;
  });
  return gathers > 0 && gathers == graph.use_count(value);
}

std::vector<Buffer> allocate_slots(const std::vector<size_t>& slot_bytes) {
  std::vector<Buffer> slots(slot_bytes.size());
  std::ranges::transform(slot_bytes, slots.begin(), allocate_device);
  return slots;
}

class CudaProgram final : public Program {
 public:
  CudaProgram(Device& device, const Graph& graph) : device_(device) {
    place(graph);
    steps_ = Lowering(device, graph, placement_).lower_all();
    executable_ = capture(device, steps_);
  }

  void run(std::span<const Buffer> inputs, std::span<const Buffer> outputs) override {
    device_.enter();
    Mover mover(device_);
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      const Buffer given = inputs[slot].slice(0, inputs_[slot].size());
      mover.copy(inputs_[slot], given, given);
    }
    for (DataSet& data_set : data_sets_) {
      mover.store_address(data_set.address_cell.data(), reach(data_set, inputs));
    }
    mover.flush();
    check(cudaGraphLaunch(executable_.get(), device_.stream()), "starting a step");
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      const Buffer given = outputs[slot].slice(0, outputs_[slot].size());
      mover.copy(given, outputs_[slot], given);
    }
    mover.flush();
  }

 private:
  void place(const Graph& graph) {
    const MemoryPlan plan = plan_memory(graph, Reuse::never);
    std::vector<size_t> input_bytes(plan.input_bytes.size());
    for (const auto& [value, port] : graph.inputs()) {
      const size_t bytes = graph.type(value).bytes();
      if (is_data_set(graph, value)) {
        data_sets_.push_back({port, bytes, allocate_device(sizeof(void*))});
        placement_.address_cells[value] = data_sets_.back().address_cell.data();
      } else {
        input_bytes[port.slot] = std::max(input_bytes[port.slot], port.offset_bytes + bytes);
      }
    }
    inputs_ = allocate_slots(input_bytes);
    outputs_ = allocate_slots(plan.output_bytes);
    const Buffer arena = placement_.memory.emplace_back(allocate_device(plan.arena_bytes));
    for (const auto& [area, port] : plan.locations) {
      const Buffer& home = area == Location::Area::input    ? inputs_[port.slot]
                           : area == Location::Area::output ? outputs_[port.slot]
                                                            : arena;
      const bool is_placed = port.offset_bytes < home.size();
      placement_.addresses.push_back(is_placed ? home.data() + port.offset_bytes : nullptr);
    }
  }

  /// An address at which kernels can read the data set.
  const void* reach(DataSet& data_set, std::span<const Buffer> inputs) {
    const Buffer given =
        inputs[data_set.port.slot].slice(data_set.port.offset_bytes, data_set.bytes);
    if (given.memory() == device_.gpu() || is_pinned(given)) return given.data();
    if (data_set.stand_in.empty()) data_set.stand_in = allocate_device(data_set.bytes);
    device_.copy(data_set.stand_in.data(), given.data(), given.size());
    return data_set.stand_in.data();
  }

  Device& device_;
  std::vector<Buffer> inputs_;
  std::vector<Buffer> outputs_;
  std::vector<DataSet> data_sets_;
  Placement placement_;
  std::vector<Step> steps_;
  GraphExec executable_;
};

bool multiplies_bf16(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return (std::holds_alternative<Conv>(node.op) || std::holds_alternative<MatMul>(node.op) ||
            std::holds_alternative<BatchMatMul>(node.op)) &&
           graph.type(node.outputs[0]).dtype == DType::bf16;
  });
}

}  // namespace

std::unique_ptr<Program> compile_program(Device& device, const Graph& graph) {
  if (!device.has_bf16() && multiplies_bf16(graph)) {
    throw InputError("GPU {} cannot compute in bf16, which needs compute capability 8.0; use fp32",
                     device.gpu());
  }
  Graph fused = fuse(graph, std::bind_front(accepts_fused, std::cref(device)));
  if (device.uses_own_kernels()) clamp_in_norms(fused);
  form_chains(fused, {.max_link_count = ElementwiseProgram::kMaxInstructions,
                      .starts_only_at_general_ops = true});
  return std::make_unique<CudaProgram>(device, fused);
}

}  // namespace troupe::gpu
