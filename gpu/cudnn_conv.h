#pragma once

#include "gpu/lowering.h"

// Convolutions on cuDNN. Each adds the steps of one op, whose operands are those of `node`.
namespace troupe::gpu {

void add_cudnn_conv(Lowering& to, const Node& node, const Sliding& sliding, const Sink& sink);
void add_cudnn_input_gradient(Lowering& to, const Node& node, const Sliding& sliding);
void add_cudnn_weight_gradient(Lowering& to, const Node& node, const Sliding& sliding);

}  // namespace troupe::gpu
