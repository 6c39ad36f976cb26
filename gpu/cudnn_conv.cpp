#include "gpu/cudnn_conv.h"

#include "gpu/cudnn_descriptors.h"

namespace troupe::gpu {
namespace {

// The implicit matrix products: deterministic, and good for any NHWC shape.
constexpr auto kForward = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
constexpr auto kInputGradient = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
constexpr auto kWeightGradient = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

constexpr const char* kPlanningConvolution = "planning a convolution";
constexpr const char* kConvolving = "convolving";

int64_t size_of(const Images& images) { return int64_t{images.pixels()} * images.channels; }

/// Reads x, padded first if cuDNN cannot do that.
Elements framed(Lowering& to, Value x, const Sliding& sliding, const ConvDescriptors& shapes) {
  if (!shapes.needs_frame) return to.read(x);
  const Elements padded = to.scratch(to.type(x).dtype, size_of(shapes.frame));
  to.add(Reframe{sliding.in,
                 shapes.frame,
                 sliding.window.rows.pad_before,
                 sliding.window.columns.pad_before,
                 to.read(x),
                 {to.write(padded)}});
  return to.read(padded);
}

std::shared_ptr<const ConvDescriptors> describe_conv(const Lowering& to, const Node& node,
                                                     const Sliding& sliding) {
  return std::make_shared<ConvDescriptors>(to.type(node.inputs[0]).dtype, sliding,
                                           to.allows_tf32());
}

void* workspace_of(Lowering& to, size_t bytes) {
  return to.scratch(DType::u8, static_cast<int64_t>(bytes)).data;
}

}  // namespace

void add_cudnn_conv(Lowering& to, const Node& node, const Sliding& sliding, const Sink& sink) {
  cudnnHandle_t handle = to.device().cudnn();
  const auto shapes = describe_conv(to, node, sliding);
  size_t bytes = 0;
  check(cudnnGetConvolutionForwardWorkspaceSize(handle, shapes->x.get(), shapes->weights.get(),
                                                shapes->conv.get(), shapes->y.get(), kForward,
                                                &bytes),
        kPlanningConvolution);
  const void* x = framed(to, node.inputs[0], sliding, *shapes).data;
  const void* weights = to.transposed(node.inputs[1]).data;
  void* y = to.write(sink.to).data;
  void* workspace = workspace_of(to, bytes);
  to.add_library_call([=](cudaStream_t) {
    check(cudnnConvolutionForward(handle, &kOne, shapes->x.get(), x, shapes->weights.get(), weights,
                                  shapes->conv.get(), kForward, workspace, bytes, &kZero,
                                  shapes->y.get(), y),
          kConvolving);
  });
  to.add_rest_of(sink, size_of(sliding.out));
}

void add_cudnn_input_gradient(Lowering& to, const Node& node, const Sliding& sliding) {
  cudnnHandle_t handle = to.device().cudnn();
  const auto shapes = describe_conv(to, node, sliding);
  size_t bytes = 0;
  check(cudnnGetConvolutionBackwardDataWorkspaceSize(handle, shapes->weights.get(), shapes->y.get(),
                                                     shapes->conv.get(), shapes->x.get(),
                                                     kInputGradient, &bytes),
        kPlanningConvolution);
  const Sink sink = to.sink(node);
  const Elements dx =
      to.write(shapes->needs_frame ? to.scratch(sink.to.dtype, size_of(shapes->frame)) : sink.to);
  const void* dy = to.read(node.inputs[0]).data;
  const void* weights = to.transposed(node.inputs[1]).data;
  void* workspace = workspace_of(to, bytes);
  to.add_library_call([=](cudaStream_t) {
    check(cudnnConvolutionBackwardData(handle, &kOne, shapes->weights.get(), weights,
                                       shapes->y.get(), dy, shapes->conv.get(), kInputGradient,
                                       workspace, bytes, &kZero, shapes->x.get(), dx.data),
          kConvolving);
  });
  if (shapes->needs_frame) {
    to.write(sink.to);
    to.add(Reframe{shapes->frame, sliding.in, -sliding.window.rows.pad_before,
                   -sliding.window.columns.pad_before, to.read(dx), sink});
  } else {
    to.add_rest_of(sink, size_of(sliding.in));
  }
}

void add_cudnn_weight_gradient(Lowering& to, const Node& node, const Sliding& sliding) {
  cudnnHandle_t handle = to.device().cudnn();
  const auto shapes = describe_conv(to, node, sliding);
  size_t bytes = 0;
  check(cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, shapes->x.get(), shapes->y.get(),
                                                       shapes->conv.get(), shapes->weights.get(),
                                                       kWeightGradient, &bytes),
        kPlanningConvolution);
  const TensorType& type = to.type(node.outputs[0]);
  const void* x = framed(to, node.inputs[0], sliding, *shapes).data;
  const void* dy = to.read(node.inputs[1]).data;
  const Elements turned = to.write(to.scratch(type.dtype, type.size()));
  void* workspace = workspace_of(to, bytes);
  to.add_library_call([=](cudaStream_t) {
    check(cudnnConvolutionBackwardFilter(handle, &kOne, shapes->x.get(), x, shapes->y.get(), dy,
                                         shapes->conv.get(), kWeightGradient, workspace, bytes,
                                         &kZero, shapes->weights.get(), turned.data),
          kConvolving);
  });
  to.add(Transpose{static_cast<int>(type.columns()), static_cast<int>(type.rows()), to.read(turned),
                   to.write(node.outputs[0])});
}

}  // namespace troupe::gpu
