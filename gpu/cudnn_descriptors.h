#pragma once

#include "gpu/device.h"
#include "gpu/kernels/operands.h"

namespace troupe::gpu {

using TensorDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

/// The factors with which a cuDNN call replaces its output.
inline constexpr float kOne = 1;
inline constexpr float kZero = 0;

TensorDescriptor describe(DType dtype, const Images& images);

/// A convolution as cuDNN takes it, with weights [filter, row, column, channel].
struct ConvDescriptors {
  ConvDescriptors(DType dtype, const Sliding& sliding, bool allows_tf32);

  /// cuDNN pads both sides alike. Any other convolution is described as one without padding, of
  /// images that are padded beforehand to this size.
  Images frame;
  bool needs_frame;
  TensorDescriptor x;
  TensorDescriptor y;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> weights;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> conv;
};

}  // namespace troupe::gpu
