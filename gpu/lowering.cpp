#include "gpu/lowering.h"

#include <algorithm>
#include <utility>

#include "gpu/memory.h"
#include "runtime/core/overloaded.h"

namespace troupe::gpu {

std::vector<Step> Lowering::lower_all() {
  for (const Node& node : graph_.nodes()) {
    if (taken_in_.contains(&node)) continue;
    std::visit([&](const auto& op) { lower(*this, node, op); }, node.op);
  }
  return std::move(steps_);
}

Elements Lowering::place(Value value) const {
  return {placement_.addresses[value.id], type(value).dtype};
}

Elements Lowering::read(Elements tensor) {
  next_.reads.push_back(tensor.data);
  return tensor;
}

Elements Lowering::write(Elements tensor) {
  next_.writes.push_back(tensor.data);
  return tensor;
}

const void* const* Lowering::read_indirectly(Value value) {
  const auto cell = placement_.address_cells.find(value);
  if (cell != placement_.address_cells.end()) return static_cast<const void**>(cell->second);
  const void* address = read(value).data;
  return static_cast<const void* const*>(keep(std::as_bytes(std::span(&address, 1))));
}

/// The only node that needs `value`, if that is its first input and the others precede `head`.
const Node* Lowering::follower(Value value, const Node& head) const {
  if (graph_.use_count(value) != 1) return nullptr;
  const auto found = std::ranges::find_if(graph_.nodes(), [&](const Node& node) {
    return !node.inputs.empty() && node.inputs[0] == value;
  });
  if (found == graph_.nodes().end()) return nullptr;
  const bool is_ready = std::all_of(found->inputs.begin() + 1, found->inputs.end(), [&](Value in) {
    const Node* source = graph_.producer(in);
    return source == nullptr || source < &head;
  });
  return is_ready ? &*found : nullptr;
}

bool Lowering::take_in(Sink& sink, const Node& node) {
  return std::visit(Overloaded{
                        [&](const Activate& op) {
                          if (sink.activation != Activation::identity) return false;
                          if (sink.has_factors()) return false;
                          sink.activation = op.kind;
                          return true;
                        },
                        [&](const ActivateGrad& op) {
                          if (sink.slope_at.data != nullptr) return false;
                          sink.slope_at = read(node.inputs[1]);
                          sink.slope = op.kind;
                          return true;
                        },
                        [&](const Dropout& op) {
                          if (sink.dropout_key != nullptr) return false;
                          sink.dropout_key = read(node.inputs[1]).as<uint32_t>();
                          sink.dropout_stream = op.stream;
                          sink.dropout_rate = op.rate;
                          return true;
                        },
                        [](const Reshape&) { return true; },
                        [](const auto&) { return false; },
                    },
                    node.op);
}

Sink Lowering::sink(const Node& node) {
  Sink sink;
  Value result = node.outputs[0];
  std::visit(
      [&](const auto& op) {
        if constexpr (requires { op.activation; }) {
          sink.activation = op.activation;
          sink.columns = static_cast<int>(type(result).columns());
          if (node.inputs.size() > 2) sink.bias = read(node.inputs[2]).as<float>();
        }
      },
      node.op);
  take_in(sink, node);
  while (const Node* next = follower(result, node)) {
    if (!take_in(sink, *next)) break;
    taken_in_.insert(next);
    result = next->outputs[0];
  }
  sink.to = write(result);
  return sink;
}

Elements Lowering::scratch(DType dtype, int64_t count) {
  return {placement_.memory.emplace_back(allocate_device(count * size_of(dtype))).data(), dtype};
}

void Lowering::initialize(Value value, const Buffer& bytes) {
  device_.copy(place(value).data, bytes.data(), bytes.size());
}

const void* Lowering::keep(std::span<const std::byte> bytes) {
  return placement_.memory.emplace_back(upload(bytes)).data();
}

Merge Lowering::merge(int groups, int parts, int sums_per_thread) {
  if (parts == 1) return {};
  const int64_t blocks = int64_t{groups} * parts;
  return {parts, scratch(DType::f32, 2 * blocks * sums_per_thread * kBlockThreads).as<float>(),
          scratch(DType::i32, blocks).as<uint32_t>()};
}

Merge Lowering::merge_columns(int rows, int columns, int sums_per_thread) {
  return merge(ceil_div(columns, kWarpThreads), sum_parts(rows, kBlockWarps), sums_per_thread);
}

int sum_parts(int64_t count, int threads) {
  constexpr int64_t kSummedPerThread = 16;
  constexpr int64_t kMaxParts = 200;
  return static_cast<int>(std::min(ceil_div(count, threads * kSummedPerThread), kMaxParts));
}

void Lowering::add_step(std::function<void(cudaStream_t)> launch) {
  next_.launch = std::move(launch);
  steps_.push_back(std::exchange(next_, {}));
}

void Lowering::add_library_call(std::function<void(cudaStream_t)> call) {
  next_.needs_rehearsal = true;
  add_step(std::move(call));
}

void Lowering::add_product(Product job, const ProductPlan& plan) {
  const auto table = [&](const std::vector<Term>& terms) {
    return static_cast<const Term*>(keep(std::as_bytes(std::span(terms))));
  };
  job.left.lines = table(plan.left.lines);
  job.left.depths = table(plan.left.depths);
  job.right.lines = table(plan.right.lines);
  job.right.depths = table(plan.right.depths);
  job.allows_tf32 = allows_tf32();
  job.rows = plan.rows;
  job.columns = plan.columns;
  job.slices = plan.slices;
  job.warps = plan.warps;
  job.merge = merge(plan.tiles(), plan.parts, Product::kSumsPerThread);
  add(job);
}

void Lowering::add_rest_of(const Sink& sink, int64_t count) {
  if (!sink.is_plain()) add(Pointwise{.count = count, .from = write(sink.to), .sink = sink});
}

Elements Lowering::transposed(Value value) {
  const auto [entry, is_new] = transposes_.try_emplace(value);
  if (is_new) {
    // The caller may already have noted operands for a step of its own.
    Step callers = std::exchange(next_, {});
    const TensorType& matrix = type(value);
    entry->second = scratch(matrix.dtype, matrix.size());
    add(Transpose{static_cast<int>(matrix.rows()), static_cast<int>(matrix.columns()), read(value),
                  write(entry->second)});
    next_ = std::move(callers);
  }
  return read(entry->second);
}

}  // namespace troupe::gpu
