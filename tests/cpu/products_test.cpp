// Products that are large enough to be cut into blocks, and sparse enough to be listed.

#include <gtest/gtest.h>

#include <cmath>

#include "runtime/cpu/cpu_backend.h"
#include "runtime/graph/reference/reference_backend.h"
#include "tests/cpu/bound_graph.h"

namespace troupe::testing {
namespace {

constexpr std::array kPercentsLive{0, 10, 35, 100};

/// Sums of whole numbers are exact in any order, so the results must be equal.
void expect_exact(uint32_t trials, const std::function<Value(RandomGraph&, uint32_t)>& build) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (uint32_t seed = 0; seed < trials; ++seed) {
      RandomGraph g(seed, dtype, RandomGraph::Draw::whole);
      g.output_with_gradients(build(g, seed));
      const auto expected = BoundGraph(*make_reference_backend(), g).results();
      for (const int threads : {1, 3}) {
        EXPECT_TRUE(BoundGraph(*make_cpu_backend(threads), g).results() == expected)
            << to_string(dtype) << ", seed " << seed << ", " << threads << " threads";
      }
    }
  }
}

TEST(CpuProducts, MatMulIsExactAcrossBlocksAndDensities) {
  struct Size {
    int64_t m, k, n;
  };
  static constexpr std::array<Size, 4> kSizes{
      {{7, 601, 139}, {301, 33, 131}, {5, 19, 701}, {41, 275, 77}}};
  expect_exact(32, [](RandomGraph& g, uint32_t seed) {
    const auto [m, k, n] = kSizes[seed % 4];
    const MatMul op{g.between(0, 1) == 1, g.between(0, 1) == 1};
    const Value a =
        sparse_variable(g, op.transpose_a ? Shape{k, m} : Shape{m, k}, kPercentsLive[seed / 4 % 4]);
    const Value b = g.variable(op.transpose_b ? Shape{n, k} : Shape{k, n});
    return activate(g.graph, matmul(g.graph, a, b, g.variable({n}, DType::f32), op),
                    Activation::relu);
  });
}

TEST(CpuProducts, MatMulIsExactWithOneColumnOrOneRow) {
  static constexpr std::array<int64_t, 4> kDepths{1, 8, 29, 251};
  expect_exact(16, [](RandomGraph& g, uint32_t seed) {
    const int64_t k = kDepths[seed % 4];
    const auto [m, n] = seed < 12 ? std::pair{203, 1} : std::pair{1, 75};
    const MatMul op{g.between(0, 1) == 1, g.between(0, 1) == 1};
    const Value a = g.variable(op.transpose_a ? Shape{k, m} : Shape{m, k});
    const Value b = g.variable(op.transpose_b ? Shape{n, k} : Shape{k, n});
    return matmul(g.graph, a, b, g.variable({n}, DType::f32), op);
  });
}

TEST(CpuProducts, MatMulIsExactWhenItsSumsOutgrowOneBlock) {
  expect_exact(1, [](RandomGraph& g, uint32_t /*seed*/) {
    const Value a = sparse_variable(g, {250, 260}, 20);
    g.variables = {a};
    return matmul(g.graph, a, g.constant({g.dtype, {260, 530}}));
  });
}

TEST(CpuProducts, PooledConvIsExactAcrossChannelsAndDensities) {
  static constexpr std::array kChannels{2, 17, 32, 75, 130};
  expect_exact(40, [](RandomGraph& g, uint32_t seed) {
    const int size = g.between(0, 2) == 0 ? 5 : 3;
    const int channels = kChannels[seed % 5];
    const Slide slide{size, seed % 7 == 0 ? 2 : 1, g.between(0, size / 2), g.between(0, size / 2)};
    const Shape images{channels < 32 ? 19 : 2, g.between(7, 9), g.between(7, 9), channels};
    const Value x = sparse_variable(g, images, kPercentsLive[seed % 4]);
    return pooled_conv(g, x, slide, g.between(1, 100));
  });
}

TEST(CpuProducts, OneByOneConvIsExactWithAnyStrideAndOddFilters) {
  expect_exact(18, [](RandomGraph& g, uint32_t seed) {
    const Slide slide{1, static_cast<int>(1 + seed % 3)};
    const int channels = g.channels();
    const int filters = 2 * g.between(0, 20) + 1;
    const Value x = g.variable({2, 6, 10, channels});
    return conv(g.graph, x, g.variable({1, 1, channels, filters}),
                g.variable({filters}, DType::f32), {slide, slide});
  });
}

double largest_error_over_rms(const reference::Numbers& actual,
                              const reference::Numbers& expected) {
  double squares = 0;
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    squares += expected[i] * expected[i];
    const double error = std::fabs(actual[i] - expected[i]);
    if (std::isnan(error)) return error;
    largest = std::max(largest, error);
  }
  return largest / std::sqrt(squares / expected.size());
}

TEST(CpuProducts, WinogradIsCloseAcrossBlocksPaddingsAndTiles) {
  struct Case {
    Shape images;
    int64_t filters;
    Slide rows;
    Slide columns;
  };
  const Slide same{3, 1, 1, 1};
  const std::vector<Case> cases{{{37, 2, 2, 144}, 80, same, same},
                                {{19, 8, 7, 32}, 48, same, same},
                                {{3, 13, 18, 80}, 32, {3, 1, 0, 0}, {3, 1, 2, 0}},
                                {{27, 3, 4, 48}, 144, {3, 1, 1, 2}, same}};
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const auto& [images, filters, rows, columns] : cases) {
      RandomGraph g(1, dtype, RandomGraph::Draw::continuous);
      const Value x = g.variable(images);
      const Value weights = g.variable({3, 3, images[3], filters});
      g.output_with_gradients(
          conv(g.graph, x, weights, g.variable({filters}, DType::f32), {rows, columns}));
      const auto expected = BoundGraph(*make_reference_backend(), g).results();
      for (const int threads : {1, 3}) {
        const auto actual = BoundGraph(*make_cpu_backend(threads), g, 1).results();
        for (size_t i = 0; i < expected.size(); ++i) {
          // One step of bf16 is 3% of the RMS, for a number that is four times as large.
          EXPECT_LT(largest_error_over_rms(actual[i], expected[i]),
                    dtype == DType::f32 ? 5e-5 : 0.04)
              << to_string(dtype) << to_string(images) << ", output " << i;
        }
      }
    }
  }
}

}  // namespace
}  // namespace troupe::testing
