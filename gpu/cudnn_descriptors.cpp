#include "gpu/cudnn_descriptors.h"

namespace troupe::gpu {
namespace {

constexpr const char* kDescribing = "describing a tensor";

cudnnDataType_t data_type(DType dtype) {
  return dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

bool is_lopsided(const Slide& slide) { return slide.pad_before != slide.pad_after; }

}  // namespace

TensorDescriptor describe(DType dtype, const Images& images) {
  auto tensor = create<TensorDescriptor>(kDescribing, cudnnCreateTensorDescriptor);
  check(cudnnSetTensor4dDescriptor(tensor.get(), CUDNN_TENSOR_NHWC, data_type(dtype), images.count,
                                   images.channels, images.height, images.width),
        kDescribing);
  return tensor;
}

ConvDescriptors::ConvDescriptors(DType dtype, const Sliding& sliding, bool allows_tf32)
    : frame(sliding.in),
      needs_frame(is_lopsided(sliding.window.rows) || is_lopsided(sliding.window.columns)),
      y(describe(dtype, sliding.out)),
      weights(create<decltype(weights)>(kDescribing, cudnnCreateFilterDescriptor)),
      conv(create<decltype(conv)>(kDescribing, cudnnCreateConvolutionDescriptor)) {
  auto [rows, columns] = sliding.window;
  if (needs_frame) {
    frame.height += rows.pad_before + rows.pad_after;
    frame.width += columns.pad_before + columns.pad_after;
    rows.pad_before = columns.pad_before = 0;
  }
  x = describe(dtype, frame);
  check(cudnnSetFilter4dDescriptor(weights.get(), data_type(dtype), CUDNN_TENSOR_NHWC,
                                   sliding.out.channels, frame.channels / sliding.groups, rows.size,
                                   columns.size),
        kDescribing);
  check(cudnnSetConvolution2dDescriptor(conv.get(), rows.pad_before, columns.pad_before,
                                        rows.stride, columns.stride, 1, 1, CUDNN_CROSS_CORRELATION,
                                        CUDNN_DATA_FLOAT),
        kDescribing);
  check(cudnnSetConvolutionGroupCount(conv.get(), sliding.groups), kDescribing);
  // cuDNN's default allows TF32.
  const auto f32_math = allows_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
  const auto math = dtype == DType::bf16 ? CUDNN_TENSOR_OP_MATH : f32_math;
  check(cudnnSetConvolutionMathType(conv.get(), math), kDescribing);
}

}  // namespace troupe::gpu
