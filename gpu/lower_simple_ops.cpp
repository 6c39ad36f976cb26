// The ops that are each one of our own kernels.
#include "gpu/lowering.h"

namespace troupe::gpu {
namespace {

void add_pointwise(Lowering& to, const Node& node, float factor = 1, Elements addend = {}) {
  const Value x = node.inputs[0];
  to.add(Pointwise{to.type(x).size(), to.read(x), factor, addend, to.sink(node)});
}

void add_pool(Lowering& to, const Node& node, const Window& window, uint8_t* winners) {
  const Sliding sliding{window, to.images(node.inputs[0]), to.images(node.outputs[0])};
  to.add(Pool{sliding, to.read(node.inputs[0]), winners, to.sink(node)});
}

void add_unpool(Lowering& to, const Node& node, const Window& window, const uint8_t* winners) {
  const Sliding sliding{window, to.images(node.outputs[0]), to.images(node.inputs[0])};
  to.add(Unpool{sliding, to.read(node.inputs[0]), winners, to.sink(node)});
}

/// The last two inputs are the scores and the targets.
void add_loss(Lowering& to, const Node& node, LossKind kind, const float* dlosses) {
  const Value scores = node.inputs[node.inputs.size() - 2];
  to.add(SampleLoss{kind, static_cast<int>(to.type(scores).rows()),
                    static_cast<int>(to.type(scores).columns()), to.read(scores),
                    to.read(node.inputs.back()).data, dlosses, to.write(node.outputs[0])});
}

/// A gradient's inputs are dy and x.
Elements read_dy(Lowering& to, const Node& node) {
  return node.inputs.size() > 1 ? to.read(node.inputs[0]) : Elements{};
}

void add_scale_rows(Lowering& to, const Node& node, float length) {
  const TensorType& x = to.type(node.inputs.back());
  to.add(ScaleRows{static_cast<int>(x.rows()), static_cast<int>(x.columns()), length,
                   to.read(node.inputs.back()), read_dy(to, node), to.write(node.outputs[0])});
}

void add_pair_sums(Lowering& to, const Node& node, int count, int width) {
  const TensorType& x = to.type(node.inputs.back());
  to.add(PairSums{static_cast<int>(x.rows()), static_cast<int>(x.columns()), count, width,
                  to.read(node.inputs.back()), read_dy(to, node), to.write(node.outputs[0])});
}

}  // namespace

void lower(Lowering& to, const Node& node, const Activate& /*op*/) { add_pointwise(to, node); }
void lower(Lowering& to, const Node& node, const ActivateGrad& /*op*/) { add_pointwise(to, node); }
void lower(Lowering& to, const Node& node, const Dropout& /*op*/) { add_pointwise(to, node); }
void lower(Lowering& to, const Node& node, const Cast& op) { add_pointwise(to, node, op.factor); }
void lower(Lowering& /*to*/, const Node& /*node*/, const Reshape& /*op*/) {}

void lower(Lowering& to, const Node& node, const Add& /*op*/) {
  add_pointwise(to, node, 1, to.read(node.inputs[1]));
}

void lower(Lowering& to, const Node& node, const GatherImages& op) {
  const Value data_set = node.inputs[0];
  to.add(Gather{to.images(node.outputs[0]), to.read_indirectly(data_set),
                to.type(data_set).dtype == DType::u8, to.read(node.inputs[1]).as<Pick>(), op.factor,
                to.sink(node)});
}

void lower(Lowering& to, const Node& node, const MaxPool& op) {
  add_pool(to, node, op.window, to.write(node.outputs[1]).as<uint8_t>());
}

void lower(Lowering& to, const Node& node, const MaxPoolGrad& op) {
  add_unpool(to, node, op.window, to.read(node.inputs[1]).as<uint8_t>());
}

void lower(Lowering& to, const Node& node, const AveragePool& op) {
  add_pool(to, node, op.window, nullptr);
}

void lower(Lowering& to, const Node& node, const AveragePoolGrad& op) {
  add_unpool(to, node, op.window, nullptr);
}

void lower(Lowering& to, const Node& node, const Loss& op) { add_loss(to, node, op.kind, nullptr); }

void lower(Lowering& to, const Node& node, const LossGrad& op) {
  add_loss(to, node, op.kind, to.read(node.inputs[0]).as<float>());
}

void lower(Lowering& to, const Node& node, const UnitRows& op) {
  add_scale_rows(to, node, op.length);
}

void lower(Lowering& to, const Node& node, const UnitRowsGrad& op) {
  add_scale_rows(to, node, op.length);
}

void lower(Lowering& to, const Node& node, const PairDots& op) {
  add_pair_sums(to, node, op.count, op.width);
}

void lower(Lowering& to, const Node& node, const PairDotsGrad& op) {
  add_pair_sums(to, node, op.count, op.width);
}

void lower(Lowering& to, const Node& node, const SumRows& /*op*/) {
  const auto rows = static_cast<int>(to.type(node.inputs[0]).rows());
  const auto columns = static_cast<int>(to.type(node.inputs[0]).columns());
  to.add(ColumnSums{rows, columns, to.read(node.inputs[0]), to.merge_columns(rows, columns, 1),
                    to.write(node.outputs[0]).as<float>()});
}

void lower(Lowering& to, const Node& node, const SumSquares& /*op*/) {
  for (size_t first = 0; first < node.inputs.size(); first += SquareSum::kCapacity) {
    SquareSum job{.adds = first > 0, .to = to.write(node.outputs[0]).as<float>()};
    int blocks = 0;
    for (size_t i = 0; i < SquareSum::kCapacity && first + i < node.inputs.size(); ++i) {
      const Value tensor = node.inputs[first + i];
      const int64_t count = to.type(tensor).size();
      job.tensors[i] = {to.read(tensor), count, {blocks, blocks + sum_parts(count, kBlockThreads)}};
      blocks = job.tensors[i].blocks.end;
    }
    job.merge = to.merge(1, blocks, 1);
    to.add(job);
  }
}

}  // namespace troupe::gpu
