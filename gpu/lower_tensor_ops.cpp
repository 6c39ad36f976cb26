// Constants, reductions and Take.
#include "gpu/lowering.h"

namespace troupe::gpu {
namespace {

/// How many parts the counted axis is split into, so that a reduction with few results still fills
/// the GPU. No part is empty.
int count_reduction_parts(Reduction kind, const Slabs& slabs) {
  constexpr int64_t kElementsPerBlock = 32 * kBlockThreads;
  constexpr int64_t kTargetBlockCount = 1024;
  if (kind == Reduction::place_of_maximum) return 1;
  const int64_t block_count = slabs.outer * ceil_div(slabs.inner, kWarpThreads);
  const int64_t block_elements = slabs.count * std::min<int64_t>(slabs.inner, kWarpThreads);
  const int64_t part_count = std::max<int64_t>(
      std::min(block_elements / kElementsPerBlock, kTargetBlockCount / block_count), 1);
  return static_cast<int>(ceil_div(slabs.count, ceil_div(slabs.count, part_count)));
}

}  // namespace

void lower(Lowering& to, const Node& node, const Constant& op) {
  to.initialize(node.outputs[0], op.numbers);
}

void lower(Lowering& to, const Node& node, const Reduce& op) {
  Slabs slabs(to.type(node.inputs[0]).shape, op.first_axis, op.axes);
  Elements input = to.read(node.inputs[0]);
  if (const int part_count = count_reduction_parts(op.kind, slabs); part_count > 1) {
    const Elements partials = to.scratch(DType::f32, slabs.outer * part_count * slabs.inner);
    to.add(ReduceSlabs{op.kind, slabs, part_count, input, to.write(partials).as<float>()});
    slabs.count = part_count;
    input = to.read(partials);
  }
  to.add(ReduceSlabs{op.kind, slabs, 1, input, to.write(node.outputs[0]).as<float>()});
}

void lower(Lowering& to, const Node& node, const Take& op) {
  to.add(TakeSlices{Slabs(to.type(node.inputs[0]).shape, op.axis), to.type(node.inputs[1]).size(),
                    to.read(node.inputs[1]).as<float>(), to.read(node.inputs[0]),
                    to.write(node.outputs[0])});
}

/// The sort needs only the indices, so it runs beside the forward pass.
void lower(Lowering& to, const Node& node, const TakeGrad& op) {
  const Slabs slabs(to.type(node.outputs[0]).shape, op.axis);
  const int64_t index_count = to.type(node.inputs[1]).size();
  const Elements rows = to.scratch(DType::i32, 2 * index_count);
  const Elements positions = to.scratch(DType::i32, 2 * index_count);
  SortIndices sort{static_cast<int>(index_count), static_cast<int>(slabs.count),
                   to.read(node.inputs[1]).as<float>(), to.write(rows).as<uint32_t>(),
                   to.write(positions).as<uint32_t>()};
  sort.workspace = to.scratch(DType::u8, static_cast<int64_t>(sort.get_workspace_bytes())).data;
  to.add(sort);
  to.add(SumSlices{slabs, sort.index_count, to.read(rows).as<uint32_t>(),
                   to.read(positions).as<uint32_t>(), to.read(node.inputs[0]),
                   to.write(node.outputs[0])});
}

}  // namespace troupe::gpu
