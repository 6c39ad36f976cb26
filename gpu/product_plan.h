#pragma once

#include <vector>

#include "gpu/kernels/product.h"

// The index tables with which the Product kernel multiplies matrices and convolves.
namespace troupe::gpu {

struct FactorPlan {
  std::vector<Term> lines;
  std::vector<Term> depths;
};

struct ProductPlan {
  /// Pads the tables as the kernel needs them, and cuts the work.
  ProductPlan(FactorPlan left_factor, FactorPlan right_factor);

  int tiles() const { return ceil_div(rows, Product::kTile) * ceil_div(columns, Product::kTile); }

  FactorPlan left;
  FactorPlan right;
  int rows;
  int columns;
  int slices;
  int warps = 1;  ///< Of a block.
  int parts = 1;  ///< How many blocks share a tile.
};

struct MatMulShape {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  bool transpose_a = false;
  bool transpose_b = false;
};

/// A convolution, and the max pool that tiles its output; one of a single cell if there is none.
struct ConvShape {
  Window window;
  Window pool;
  Images x;
  Images y;  ///< After the pool.

  /// The convolution's own output, less what the pool leaves out.
  Images unpooled() const {
    return {y.count, y.height * pool.rows.size, y.width * pool.columns.size, y.channels};
  }
  int taps() const { return window.cells() * x.channels; }
};

/// Whether the Product kernel is quicker than NVIDIA's library. It reads each operand many times,
/// so it wins where a launch's latency counts, or where the library would first pad the channels.
bool suits_product(const MatMulShape& shape);
bool suits_product(const ConvShape& shape);

/// a * b
ProductPlan plan_matmul(const MatMulShape& shape);
/// x * weights -> [pixel, filter], with the pixels of each pool window next to each other.
ProductPlan plan_conv(const ConvShape& shape);
/// dy * weights -> patches [pixel, tap], which remain to be folded.
ProductPlan plan_conv_input_gradient(const ConvShape& shape);
/// x * dy -> [tap, filter]
ProductPlan plan_conv_weight_gradient(const ConvShape& shape);

}  // namespace troupe::gpu
