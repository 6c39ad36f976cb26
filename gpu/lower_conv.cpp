// Convolutions: small and thin ones on our Product kernel, and the rest on cuDNN.
#include "gpu/cudnn_conv.h"
#include "runtime/core/overloaded.h"

namespace troupe::gpu {
namespace {

ConvShape conv_shape(const Window& window, const Window& pool, const TensorType& x,
                     const TensorType& y) {
  return {window, pool, Images::of(x.shape), Images::of(y.shape)};
}

bool uses_product(const Device& device, const ConvShape& shape) {
  return device.uses_own_kernels() && suits_product(shape);
}

/// Of a convolution without a pool. Only cuDNN does several groups.
Sliding sliding_of(const Lowering& to, const Window& window, Value x, Value weights, Value y) {
  return {window, to.images(x), to.images(y),
          static_cast<int>(conv_groups(to.type(x), to.type(weights)))};
}

/// A fused gradient has the winners as its third input.
Factor gradient_factor(Lowering& to, const Node& node, Value dy) {
  return {to.read(dy).data,
          node.inputs.size() > 2 ? to.read(node.inputs[2]).as<uint8_t>() : nullptr};
}

void add_own_conv(Lowering& to, const Node& node, const ConvShape& shape, const Sink& sink,
                  uint8_t* winners) {
  to.add_product({.dtype = sink.to.dtype,
                  .left = {to.read(node.inputs[0]).data},
                  .right = {to.read(node.inputs[1]).data},
                  .sink = sink,
                  .winners = winners},
                 plan_conv(shape));
}

/// A convolution without a pool.
void add_conv(Lowering& to, const Node& node, const ConvShape& shape, const Sink& sink) {
  if (uses_product(to.device(), shape)) {
    add_own_conv(to, node, shape, sink, nullptr);
  } else {
    add_cudnn_conv(to, node, {shape.window, shape.x, shape.y}, sink);
  }
}

void add_input_gradient(Lowering& to, const Node& node, const Window& window, const Window& pool) {
  const TensorType& dx = to.type(node.outputs[0]);
  const ConvShape shape = conv_shape(window, pool, dx, to.type(node.inputs[0]));
  const Sliding sliding{window, shape.x, shape.unpooled()};
  if (!uses_product(to.device(), shape)) return add_cudnn_input_gradient(to, node, sliding);
  const Elements patches = to.scratch(dx.dtype, int64_t{sliding.out.pixels()} * shape.taps());
  to.add_product({.dtype = dx.dtype,
                  .left = gradient_factor(to, node, node.inputs[0]),
                  .right = {to.read(node.inputs[1]).data},
                  .sink = {to.write(patches)}},
                 plan_conv_input_gradient(shape));
  to.add(Fold{sliding, to.read(patches), to.sink(node)});
}

void add_weight_gradient(Lowering& to, const Node& node, const Window& window, const Window& pool) {
  const TensorType& x = to.type(node.inputs[0]);
  const ConvShape shape = conv_shape(window, pool, x, to.type(node.inputs[1]));
  if (!uses_product(to.device(), shape)) {
    return add_cudnn_weight_gradient(to, node, {window, shape.x, shape.y});
  }
  to.add_product({.dtype = x.dtype,
                  .left = {to.read(node.inputs[0]).data},
                  .right = gradient_factor(to, node, node.inputs[1]),
                  .sink = to.sink(node)},
                 plan_conv_weight_gradient(shape));
}

}  // namespace

bool accepts_fused(const Device& device, const Graph& graph, const Node& node) {
  // cuDNN needs a pool's gradient spread out, and both gradients can share that.
  const auto accepts_gradient = [&](const auto& op, Value x, Value dy) {
    return uses_product(device, conv_shape(op.window, op.pool, graph.type(x), graph.type(dy)));
  };
  return std::visit(Overloaded{
                        [&](const PooledConvInputGrad& op) {
                          return accepts_gradient(op, node.outputs[0], node.inputs[0]);
                        },
                        [&](const PooledConvWeightGrad& op) {
                          return accepts_gradient(op, node.inputs[0], node.inputs[1]);
                        },
                        [](const ProductLoss&) { return false; },
                        [](const auto&) { return true; },
                    },
                    node.op);
}

void lower(Lowering& to, const Node& node, const Conv& op) {
  const Sliding sliding =
      sliding_of(to, op.window, node.inputs[0], node.inputs[1], node.outputs[0]);
  if (sliding.groups > 1) return add_cudnn_conv(to, node, sliding, to.sink(node));
  add_conv(to, node, conv_shape(op.window, {}, to.type(node.inputs[0]), to.type(node.outputs[0])),
           to.sink(node));
}

void lower(Lowering& to, const Node& node, const PooledConv& op) {
  const TensorType& x = to.type(node.inputs[0]);
  const ConvShape shape = conv_shape(op.window, op.pool, x, to.type(node.outputs[0]));
  const auto winners = [&] { return to.write(node.outputs[1]).as<uint8_t>(); };
  if (op.pool.cells() == Product::kPoolCells && uses_product(to.device(), shape)) {
    return add_own_conv(to, node, shape, to.sink(node), winners());
  }
  // The bias is the same in every cell, so it can wait until after the pool.
  const TensorType whole{x.dtype, slid_shape("conv", x.shape, op.window, shape.y.channels)};
  const Elements sums = to.scratch(whole.dtype, whole.size());
  add_conv(to, node, conv_shape(op.window, {}, x, whole), {to.write(sums)});
  to.add(
      Pool{{op.pool, Images::of(whole.shape), shape.y}, to.read(sums), winners(), to.sink(node)});
}

void lower(Lowering& to, const Node& node, const ConvInputGrad& op) {
  const Sliding sliding =
      sliding_of(to, op.window, node.outputs[0], node.inputs[1], node.inputs[0]);
  if (sliding.groups > 1) return add_cudnn_input_gradient(to, node, sliding);
  add_input_gradient(to, node, op.window, {});
}

void lower(Lowering& to, const Node& node, const PooledConvInputGrad& op) {
  add_input_gradient(to, node, op.window, op.pool);
}

void lower(Lowering& to, const Node& node, const ConvWeightGrad& op) {
  const Sliding sliding =
      sliding_of(to, op.window, node.inputs[0], node.outputs[0], node.inputs[1]);
  if (sliding.groups > 1) return add_cudnn_weight_gradient(to, node, sliding);
  add_weight_gradient(to, node, op.window, {});
}

void lower(Lowering& to, const Node& node, const PooledConvWeightGrad& op) {
  add_weight_gradient(to, node, op.window, op.pool);
}

}  // namespace troupe::gpu
