#include "gpu/product_plan.h"

#include <algorithm>

namespace troupe::gpu {
namespace {

using Terms = std::vector<Term>;

// The low half of a mask has a bit for each row of a window, and the high half one for each column.
// A tap sets its own two bits, and a pixel those of the rows and columns that lie in the padding.
// The top bit of each half marks every line or every depth, so that a filler meets it.
constexpr int kMaxWindowSide = 15;
constexpr uint32_t kColumnShift = 16;
constexpr uint32_t kLineBit = 1U << kMaxWindowSide;
constexpr uint32_t kDepthBit = kLineBit << kColumnShift;
constexpr Term kFiller{0, ~0U};

/// What fills a large GPU. It is not read from the GPU at hand, since it decides the order of sums.
constexpr int kTargetWarps = 2048;

// In multiply-adds, from measurements on an H100.
constexpr int64_t kMaxMatMulWork = int64_t{1} << 25;
constexpr int64_t kMaxConvWork = int64_t{1} << 28;
constexpr int64_t kMaxUnalignedConvWork = int64_t{1} << 31;
constexpr int kLibraryChannelMultiple = 8;

void pad(Terms& terms, int multiple, uint32_t mark) {
  for (Term& term : terms) term.mask |= mark;
  terms.resize(round_up(terms.size(), multiple), kFiller);
}

Terms strided(int64_t count, int64_t stride) {
  Terms terms(count);
  for (int64_t i = 0; i < count; ++i) terms[i].offset = static_cast<int32_t>(i * stride);
  return terms;
}

FactorPlan matrix(int64_t lines, int64_t depth, bool lines_are_rows) {
  if (lines_are_rows) return {strided(lines, depth), strided(depth, 1)};
  return {strided(lines, 1), strided(depth, lines)};
}

/// A term for each pixel of the convolution's output, from term(image, row, column). The pixels
/// under each of the windows that `group` tiles it with come together.
template <class MakeTerm>
Terms pixels(const ConvShape& shape, const Window& group, MakeTerm term) {
  const Images out = shape.unpooled();
  Terms terms;
  terms.reserve(round_up(out.pixels(), Product::kTile));
  for (int image = 0; image < out.count; ++image) {
    for (int top = 0; top < out.height; top += group.rows.size) {
      for (int left = 0; left < out.width; left += group.columns.size) {
        for (int cell = 0; cell < group.cells(); ++cell) {
          terms.push_back(
              term(image, top + cell / group.columns.size, left + cell % group.columns.size));
        }
      }
    }
  }
  return terms;
}

uint32_t padding_bits(const Slide& slide, int position, int extent) {
  uint32_t bits = 0;
  for (int offset = 0; offset < slide.size; ++offset) {
    const int source = slide.source(position, offset);
    if (source < 0 || source >= extent) bits |= 1U << offset;
  }
  return bits;
}

/// Where each patch of x starts.
Terms patch_corners(const ConvShape& shape, const Window& group) {
  const auto& [window, pool, x, y] = shape;
  return pixels(shape, group, [&](int image, int row, int column) {
    const int corner = x.pixel(image, window.rows.source(row, 0), window.columns.source(column, 0));
    return Term{corner * x.channels, padding_bits(window.rows, row, x.height) |
                                         padding_bits(window.columns, column, x.width)
                                             << kColumnShift};
  });
}

/// Where each tap lies within a patch of x.
Terms patch_taps(const ConvShape& shape) {
  Terms terms;
  for (int tap = 0; tap < shape.taps(); ++tap) {
    const int cell = tap / shape.x.channels;
    const int row = cell / shape.window.columns.size;
    const int column = cell % shape.window.columns.size;
    terms.push_back({shape.x.pixel(0, row, column) * shape.x.channels + tap % shape.x.channels,
                     1U << row | 1U << column << kColumnShift});
  }
  return terms;
}

/// Where each pixel finds its gradient in dy, and which cell of the pool it is.
Terms gradient_pixels(const ConvShape& shape) {
  const int height = shape.pool.rows.size;
  const int width = shape.pool.columns.size;
  return pixels(shape, {}, [&](int image, int row, int column) {
    return Term{shape.y.pixel(image, row / height, column / width) * shape.y.channels,
                static_cast<uint32_t>(row % height * width + column % width)};
  });
}

/// A float, since the product of three sizes may not fit an integer.
double padded_work(int64_t rows, int64_t columns, int64_t depth) {
  return static_cast<double>(round_up(rows, Product::kTile)) *
         static_cast<double>(round_up(columns, Product::kTile) * round_up(depth, Product::kSlice));
}

}  // namespace

ProductPlan::ProductPlan(FactorPlan left_factor, FactorPlan right_factor)
    : left(std::move(left_factor)),
      right(std::move(right_factor)),
      rows(static_cast<int>(left.lines.size())),
      columns(static_cast<int>(right.lines.size())),
      slices(static_cast<int>(ceil_div(left.depths.size(), Product::kSlice))) {
  for (FactorPlan* factor : {&left, &right}) {
    pad(factor->lines, Product::kTile, kLineBit);
    pad(factor->depths, Product::kSlice, kDepthBit);
  }
  while (warps < kBlockWarps && tiles() * warps < kTargetWarps) warps *= 2;
  // Merging blocks costs about as much as two more slices for each warp.
  const int worthwhile = slices > 4 * kBlockWarps ? ceil_div(slices, 2 * kBlockWarps) : 1;
  parts = std::clamp(kTargetWarps / kBlockWarps / tiles(), 1, worthwhile);
}

bool suits_product(const MatMulShape& shape) {
  return padded_work(shape.rows, shape.columns, shape.depth) <= kMaxMatMulWork;
}

bool suits_product(const ConvShape& shape) {
  if (std::max(shape.window.rows.size, shape.window.columns.size) > kMaxWindowSide) return false;
  const bool is_aligned = shape.x.channels % kLibraryChannelMultiple == 0 &&
                          shape.y.channels % kLibraryChannelMultiple == 0;
  return padded_work(shape.unpooled().pixels(), shape.y.channels, shape.taps()) <=
         static_cast<double>(is_aligned ? kMaxConvWork : kMaxUnalignedConvWork);
}

ProductPlan plan_matmul(const MatMulShape& shape) {
  return {matrix(shape.rows, shape.depth, !shape.transpose_a),
          matrix(shape.columns, shape.depth, shape.transpose_b)};
}

ProductPlan plan_conv(const ConvShape& shape) {
  return {{patch_corners(shape, shape.pool), patch_taps(shape)},
          matrix(shape.y.channels, shape.taps(), false)};
}

ProductPlan plan_conv_input_gradient(const ConvShape& shape) {
  return {{gradient_pixels(shape), strided(shape.y.channels, 1)},
          matrix(shape.taps(), shape.y.channels, true)};
}

ProductPlan plan_conv_weight_gradient(const ConvShape& shape) {
  return {{patch_taps(shape), patch_corners(shape, {})},
          {strided(shape.y.channels, 1), gradient_pixels(shape)}};
}

}  // namespace troupe::gpu
