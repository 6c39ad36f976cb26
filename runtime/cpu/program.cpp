#include "runtime/cpu/program.h"

#include <utility>

#include "runtime/core/overloaded.h"
#include "runtime/cpu/kernel.h"
#include "runtime/cpu/simd/routines.h"
#include "runtime/graph/fusion.h"
#include "runtime/graph/memory_plan.h"

namespace troupe::cpu {
namespace {

/// The pooled convolutions reach a row of weights for each number of an image, before pooling, by
/// a 32-bit offset. Images too large for that would not stay in the cache either.
bool has_modest_images(const TensorType& x, const TensorType& y, const auto& op) {
  const int64_t largest_image = std::max(x.size(), y.size() * op.pool.cells()) / x.shape[0];
  const int64_t weight_rows = op.window.cells() * std::max(x.columns(), y.columns());
  const int64_t widest_row = op.window.rows.size * x.columns() + 4 * kMostLanes;
  return largest_image + weight_rows <= (int64_t{1} << 28U) / widest_row;
}

/// Conv takes in no activation, since oneDNN's ReLU turns NaN into zero.
bool accepts_fused(const Graph& graph, const Node& node) {
  const TensorType& first = graph.type(node.inputs[0]);
  const TensorType& result = graph.type(node.outputs[0]);
  return std::visit(
      Overloaded{
          [](const MatMul& op) { return op.activation == Activation::relu; },
          [&](const PooledConv& op) {
            return (op.activation == Activation::identity || op.activation == Activation::relu) &&
                   has_modest_images(first, result, op);
          },
          [&](const PooledConvInputGrad& op) {
            return op.window.rows.stride == 1 && op.window.columns.stride == 1 &&
                   has_modest_images(result, first, op);
          },
          [&](const PooledConvWeightGrad& op) {
            return has_modest_images(first, graph.type(node.inputs[1]), op);
          },
          // Its offsets have 32 bits.
          [&](const ProductLoss&) {
            return graph.type(node.inputs[1]).rows() <= 1 << 20 && first.columns() <= 1 << 20;
          },
          [](const SumRows&) { return true; },
          [](const auto&) { return false; },
      },
      node.op);
}

bool runs_on_onednn(const Op& op) {
  return std::holds_alternative<Conv>(op) || std::holds_alternative<ConvInputGrad>(op) ||
         std::holds_alternative<ConvWeightGrad>(op);
}

/// Has oneDNN compute in f32, for CPUs on which it has no bf16.
void widen_onednn_nodes(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes(), {})) {
    const TensorType result = graph.type(node.outputs[0]);
    if (runs_on_onednn(node.op) && result.dtype == DType::bf16) {
      for (Value& input : node.inputs) input = cast(graph, input, DType::f32);
      node = {Cast{}, {graph.add(node.op, node.inputs, {DType::f32, result.shape})}, node.outputs};
    }
    graph.nodes().push_back(std::move(node));
  }
}

void require_sizes(std::span<const Buffer> buffers, const std::vector<size_t>& needed_bytes) {
  for (size_t slot = 0; slot < needed_bytes.size(); ++slot) {
    if (needed_bytes[slot] > (slot < buffers.size() ? buffers[slot].size() : 0)) {
      throw std::out_of_range("a program's buffer is missing or too small");
    }
  }
}

class CpuProgram final : public Program {
 public:
  CpuProgram(const Graph& graph, Team team)
      : team_(team), memory_(plan_memory(graph)), arena_(Buffer::allocate(memory_.arena_bytes)) {
    const Team::AtWork at_work(team_);
    size_t scratch_bytes = 0;
    for (const Node& node : graph.nodes()) {
      Site site(graph, node, team_);
      steps_.push_back({node, std::visit([&](const auto& op) { return plan(op, site); }, node.op),
                        Call{std::vector<std::byte*>(node.inputs.size()),
                             std::vector<std::byte*>(node.outputs.size())}});
      scratch_bytes = std::max(scratch_bytes, site.scratch_bytes());
    }
    scratch_ = Buffer::allocate(scratch_bytes);
  }

  void run(std::span<const Buffer> inputs, std::span<const Buffer> outputs) override {
    require_sizes(inputs, memory_.input_bytes);
    require_sizes(outputs, memory_.output_bytes);
    const auto address = [&](Value value) {
      const auto& [area, port] = memory_.locations[value.id];
      if (area == Location::Area::arena) return arena_.data() + port.offset_bytes;
      const std::span slots = area == Location::Area::input ? inputs : outputs;
      return slots[port.slot].data() + port.offset_bytes;
    };
    const Team::AtWork at_work(team_);
    for (auto& [node, kernel, call] : steps_) {
      std::ranges::transform(node.inputs, call.inputs.begin(), address);
      std::ranges::transform(node.outputs, call.outputs.begin(), address);
      call.scratch = scratch_.data();
      kernel(call);
    }
  }

 private:
  struct Step {
    Node node;
    Kernel kernel;
    Call call;
  };

  Team team_;
  MemoryPlan memory_;
  Buffer arena_;
  Buffer scratch_;
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Program> compile(const Graph& graph, Team team) {
  Graph fused = fuse(graph, accepts_fused);
  if (team.target() != Target::avx512_bf16) widen_onednn_nodes(fused);
  clamp_in_norms(fused);
  form_chains(fused);
  return std::make_unique<CpuProgram>(fused, team);
}

}  // namespace troupe::cpu
