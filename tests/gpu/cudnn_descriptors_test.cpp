#include "gpu/cudnn_descriptors.h"

#include <gtest/gtest.h>

#include "tests/graph/op_cases.h"

namespace troupe::gpu {
namespace {

TEST(CudnnDescriptors, GiveTheOutputShapeThatTheGraphExpects) {
  testing::RandomGraph g(1, DType::f32, {});
  const auto slide = [&] {
    const int size = g.between(1, 4);
    return Slide{size, g.between(1, 3), g.between(0, size - 1), g.between(0, size - 1)};
  };
  for (int trial = 0; trial < 200; ++trial) {
    const Window window{slide(), slide()};
    const Shape x{g.between(1, 3), g.between(4, 12), g.between(4, 12), g.channels()};
    const Shape y = slid_shape("conv", x, window, g.channels());
    const ConvDescriptors shapes(trial % 2 == 0 ? DType::f32 : DType::bf16,
                                 {window, Images::of(x), Images::of(y)}, false);
    Images out;
    check(cudnnGetConvolution2dForwardOutputDim(shapes.conv.get(), shapes.x.get(),
                                                shapes.weights.get(), &out.count, &out.channels,
                                                &out.height, &out.width),
          "testing");
    EXPECT_EQ((Shape{out.count, out.height, out.width, out.channels}), y) << "trial " << trial;
  }
}

TEST(CudnnDescriptors, ForbidTf32UnlessTheGraphAllowsIt) {
  const auto get_math_type = [](bool allows_tf32) {
    const Images images{1, 4, 4, 8};
    const ConvDescriptors shapes(DType::f32, {{}, images, images}, allows_tf32);
    cudnnMathType_t math_type{};
    check(cudnnGetConvolutionMathType(shapes.conv.get(), &math_type), "testing");
    return math_type;
  };
  EXPECT_EQ(get_math_type(false), CUDNN_FMA_MATH);
  EXPECT_EQ(get_math_type(true), CUDNN_DEFAULT_MATH);
}

TEST(CudnnDescriptors, PutChannelsLast) {
  cudnnDataType_t dtype{};
  Images sizes;
  Images strides;
  check(cudnnGetTensor4dDescriptor(describe(DType::bf16, {2, 3, 5, 7}).get(), &dtype, &sizes.count,
                                   &sizes.channels, &sizes.height, &sizes.width, &strides.count,
                                   &strides.channels, &strides.height, &strides.width),
        "testing");
  EXPECT_EQ(dtype, CUDNN_DATA_BFLOAT16);
  EXPECT_EQ((Shape{strides.count, strides.height, strides.width, strides.channels}),
            (Shape{105, 35, 7, 1}));
}

}  // namespace
}  // namespace troupe::gpu
