// Batch norm, on cuDNN or on our own kernels. cuDNN gives each channel one block, which is slow for
// the few channels and many pixels of an image.
#include "gpu/cudnn_descriptors.h"
#include "gpu/lowering.h"

namespace troupe::gpu {
namespace {

/// The persistent mode is quicker, but may overflow, and may add atomically.
constexpr cudnnBatchNormMode_t kMode = CUDNN_BATCHNORM_SPATIAL;
constexpr const char* kNormalizing = "normalizing a batch";

/// What both calls need to know about x.
struct Batch {
  Batch(Lowering& to, const TensorType& type)
      : handle(to.device().cudnn()),
        channels(static_cast<int>(type.columns())),
        x(describe(type.dtype, {static_cast<int>(type.shape[0]),
                                static_cast<int>(type.rows() / type.shape[0]), 1, channels})),
        per_channel(describe(DType::f32, {1, 1, 1, channels})) {}

  cudnnHandle_t handle;
  int channels;
  TensorDescriptor x;
  TensorDescriptor per_channel;
};

std::shared_ptr<const Batch> batch_of(Lowering& to, const Node& node) {
  return std::make_shared<Batch>(to, to.type(node.inputs[0]));
}

std::vector<void*> read_inputs(Lowering& to, const Node& node) {
  std::vector<void*> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value value : node.inputs) inputs.push_back(to.read(value).data);
  return inputs;
}

float* floats(Elements tensor) { return tensor.as<float>(); }

Channels channels_of(Lowering& to, Value x, const auto& op) {
  return {static_cast<int>(to.type(x).rows()),
          static_cast<int>(to.type(x).columns()),
          op.epsilon,
          op.limits.least,
          op.limits.most,
          to.read(x)};
}

void add_own_batch_norm(Lowering& to, const Node& node, const BatchNorm& op) {
  Channels in = channels_of(to, node.inputs[0], op);
  in.mean = floats(to.write(node.outputs[1]));
  in.variance = floats(to.write(node.outputs[2]));
  to.add(ChannelSums{in, to.merge_columns(in.rows, in.columns, 2)});
  for (const Value value : {node.inputs[0], node.outputs[1], node.outputs[2]}) to.read(value);
  in.scale = floats(to.read(node.inputs[1]));
  in.shift = floats(to.read(node.inputs[2]));
  to.add(NormalizeChannels{in, to.sink(node)});
}

void add_own_gradient(Lowering& to, const Node& node, const BatchNormGrad& op) {
  Channels in = channels_of(to, node.inputs[1], op);
  in.dy = to.read(node.inputs[0]);
  in.scale = floats(to.read(node.inputs[2]));
  in.mean = floats(to.read(node.inputs[3]));
  in.variance = floats(to.read(node.inputs[4]));
  if (node.inputs.size() > 5) in.shift = floats(to.read(node.inputs[5]));
  in.dscale = floats(to.write(node.outputs[1]));
  in.dshift = floats(to.write(node.outputs[2]));
  to.add(ChannelSums{in, to.merge_columns(in.rows, in.columns, 2)});
  read_inputs(to, node);
  for (const Value value : {node.outputs[1], node.outputs[2]}) to.read(value);
  to.add(NormalizeChannels{in, to.sink(node)});
}

}  // namespace

void lower(Lowering& to, const Node& node, const BatchNorm& op) {
  if (to.device().uses_own_kernels()) return add_own_batch_norm(to, node, op);
  const auto batch = batch_of(to, node);
  const std::vector<void*> in = read_inputs(to, node);
  void* y = to.write(node.outputs[0]).data;
  void* mean = to.write(node.outputs[1]).data;
  const Elements inverse = to.write(to.scratch(DType::f32, batch->channels));
  to.add_library_call([=](cudaStream_t) {
    check(cudnnBatchNormalizationForwardTraining(batch->handle, kMode, &kOne, &kZero,
                                                 batch->x.get(), in[0], batch->x.get(), y,
                                                 batch->per_channel.get(), in[1], in[2], 1, nullptr,
                                                 nullptr, op.epsilon, mean, inverse.data),
          kNormalizing);
  });
  to.add(ConvertVariance{batch->channels, to.read(inverse).as<float>(),
                         to.write(node.outputs[2]).as<float>(), op.epsilon, false});
}

void lower(Lowering& to, const Node& node, const BatchNormGrad& op) {
  if (to.device().uses_own_kernels()) return add_own_gradient(to, node, op);
  const auto batch = batch_of(to, node);
  const Elements inverse = to.scratch(DType::f32, batch->channels);
  to.add(ConvertVariance{batch->channels, to.read(node.inputs[4]).as<float>(),
                         to.write(inverse).as<float>(), op.epsilon, true});
  to.read(inverse);
  const std::vector<void*> in = read_inputs(to, node);
  void* dx = to.write(node.outputs[0]).data;
  void* dscale = to.write(node.outputs[1]).data;
  void* dshift = to.write(node.outputs[2]).data;
  to.add_library_call([=](cudaStream_t) {
    check(cudnnBatchNormalizationBackward(batch->handle, kMode, &kOne, &kZero, &kOne, &kZero,
                                          batch->x.get(), in[1], batch->x.get(), in[0],
                                          batch->x.get(), dx, batch->per_channel.get(), in[2],
                                          dscale, dshift, op.epsilon, in[3], inverse.data),
          kNormalizing);
  });
}

void lower(Lowering& to, const Node& node, const Normalize& op) {
  Channels in = channels_of(to, node.inputs[0], op);
  in.scale = floats(to.read(node.inputs[1]));
  in.shift = floats(to.read(node.inputs[2]));
  in.mean = floats(to.read(node.inputs[3]));
  in.variance = floats(to.read(node.inputs[4]));
  to.add(NormalizeChannels{in, to.sink(node)});
}

}  // namespace troupe::gpu
