#include "gpu/product_plan.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/graph/op_cases.h"

// Multiplies through the kernel's tables on the host, and compares with the reference.
namespace troupe::gpu {
namespace {

using reference::Numbers;
using testing::RandomGraph;

struct HostFactor {
  Numbers data;
  Numbers winners;

  double at(Term line, Term depth) const {
    if (!is_inside(line, depth)) return 0;
    const int index = line.offset + depth.offset;
    return winners.empty() || winners.at(index) == pool_cell(line, depth) ? data.at(index) : 0;
  }
};

/// Visits whole tiles and slices, as the kernel does, so a filler that reads anything shows.
Numbers multiply(const ProductPlan& plan, const HostFactor& left, const HostFactor& right) {
  Numbers result;
  for (int row = 0; row < round_up(plan.rows, Product::kTile); ++row) {
    for (int column = 0; column < round_up(plan.columns, Product::kTile); ++column) {
      double sum = 0;
      for (int k = 0; k < plan.slices * Product::kSlice; ++k) {
        sum += left.at(plan.left.lines.at(row), plan.left.depths.at(k)) *
               right.at(plan.right.lines.at(column), plan.right.depths.at(k));
      }
      if (row < plan.rows && column < plan.columns) {
        result.push_back(sum);
      } else {
        EXPECT_EQ(sum, 0);
      }
    }
  }
  return result;
}

std::vector<Numbers> evaluate(const RandomGraph& g) {
  return reference::evaluate(g.graph, g.inputs, reference::Rounding::none);
}

TEST(ProductPlan, MultipliesMatricesInAnyLayout) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    RandomGraph g(seed, DType::f32, RandomGraph::Draw::whole);
    const MatMulShape shape{g.between(1, 40), g.between(1, 40), g.between(1, 40), seed % 2 == 1,
                            seed % 4 >= 2};
    const auto factor = [&](int64_t rows, int64_t columns, bool is_transposed) {
      return g.variable(is_transposed ? Shape{columns, rows} : Shape{rows, columns});
    };
    const Value a = factor(shape.rows, shape.depth, shape.transpose_a);
    const Value b = factor(shape.depth, shape.columns, shape.transpose_b);
    g.graph.output(matmul(g.graph, a, b, {}, {shape.transpose_a, shape.transpose_b}), {0});
    EXPECT_EQ(multiply(plan_matmul(shape), {g.inputs[0]}, {g.inputs[1]}), evaluate(g)[0]) << seed;
  }
}

/// A random convolution and max pool, and what the reference makes of them.
class PooledConvPlan : public ::testing::TestWithParam<uint32_t> {
 protected:
  PooledConvPlan() {
    const auto slide = [&] {
      const int size = g.between(1, 3);
      return Slide{size, g.between(1, 2), g.between(0, size - 1), g.between(0, size - 1)};
    };
    const auto tile = [&] {
      const int size = g.between(1, 3);
      return Slide{size, size};
    };
    const Window window{slide(), slide()};
    const Window pool{tile(), tile()};
    const Shape images{2, g.between(7, 9), g.between(7, 9), g.between(1, 3)};
    const Value x = g.variable(images);
    const Value weights = g.variable({window.rows.size, window.columns.size, images[3], 3});
    const Value y = max_pool(g.graph, conv(g.graph, x, weights, {}, window), pool);
    shape = {window, pool, Images::of(images), Images::of(g.graph.type(y).shape)};
    g.output_with_gradients(y);
    g.graph.output(g.graph.producer(y)->outputs[1], {3});
    expected = evaluate(g);
    dy = {g.inputs[2], expected[3]};
  }

  RandomGraph g{GetParam(), DType::f32, RandomGraph::Draw::whole};
  ConvShape shape;
  std::vector<Numbers> expected;  ///< y, dx, dweights, winners
  HostFactor dy;
};

TEST_P(PooledConvPlan, GivesTheResultAndBothGradients) {
  const Numbers sums = multiply(plan_conv(shape), {g.inputs[0]}, {g.inputs[1]});
  const int filters = shape.y.channels;
  for (int i = 0; i < std::ssize(expected[0]); ++i) {
    const int row = i / filters * shape.pool.cells() + static_cast<int>(dy.winners[i]);
    ASSERT_EQ(sums.at(row * filters + i % filters), expected[0][i]) << i;
  }

  EXPECT_EQ(multiply(plan_conv_weight_gradient(shape), {g.inputs[0]}, dy), expected[2]);

  const Numbers patches = multiply(plan_conv_input_gradient(shape), dy, {g.inputs[1]});
  const Images out = shape.unpooled();
  const auto& [rows, columns] = shape.window;
  Numbers dx(expected[1].size());
  for (int i = 0; i < std::ssize(patches); ++i) {
    const int pixel = i / shape.taps();
    const int cell = i % shape.taps() / shape.x.channels;
    const int row = rows.source(pixel / out.width % out.height, cell / columns.size);
    const int column = columns.source(pixel % out.width, cell % columns.size);
    if (!shape.x.contains(row, column)) continue;
    const int source = shape.x.pixel(pixel / out.width / out.height, row, column);
    dx.at(source * shape.x.channels + i % shape.x.channels) += patches[i];
  }
  EXPECT_EQ(dx, expected[1]);
}

INSTANTIATE_TEST_SUITE_P(Seeds, PooledConvPlan, ::testing::Range(0U, 12U));

TEST(ProductPlan, SharesATileBetweenBlocksOnlyIfTheyAreFull) {
  int shared = 0;
  for (const int64_t rows : {1, 100, 5000, 100'000}) {
    for (const int64_t depth : {1, 100, 5000, 100'000}) {
      const ProductPlan plan = plan_matmul({rows, 10, depth});
      EXPECT_TRUE(plan.parts == 1 || plan.warps == kBlockWarps) << rows << " x " << depth;
      shared += plan.parts > 1;
    }
  }
  EXPECT_GT(shared, 0);
}

TEST(ProductPlan, LeavesLargeWorkAndWideWindowsToTheLibraries) {
  EXPECT_TRUE(suits_product(MatMulShape{64, 10, 500}));
  EXPECT_FALSE(suits_product(MatMulShape{1 << 22, 1 << 22, 1 << 22}));
  EXPECT_TRUE(suits_product(ConvShape{{{15}, {15}}, {}, {1, 15, 15, 1}, {1, 1, 1, 1}}));
  EXPECT_FALSE(suits_product(ConvShape{{{1}, {16}}, {}, {1, 1, 16, 1}, {1, 1, 1, 1}}));
}

TEST(Covering, FindsExactlyTheWindowsOverACoordinate) {
  RandomGraph g(1, DType::f32, {});
  for (int trial = 0; trial < 500; ++trial) {
    const int size = g.between(1, 5);
    const Slide slide{size, g.between(1, 6), g.between(0, size - 1), g.between(0, size - 1)};
    const int extent = g.between(5, 20);
    const int coordinate = g.between(0, extent - 1);
    const auto positions = static_cast<int>(slide.positions(extent));
    const auto [first, end] = covering(slide, coordinate, positions);
    ASSERT_LE(end, positions);
    for (int position = 0; position < positions; ++position) {
      const int cell = coordinate - slide.source(position, 0);
      ASSERT_EQ(position >= first && position < end, cell >= 0 && cell < size) << trial;
    }
  }
}

}  // namespace
}  // namespace troupe::gpu
