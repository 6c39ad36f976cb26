#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/core/arithmetic.h"
#include "runtime/core/tensor.h"
#include "runtime/cpu/target.h"
#include "runtime/graph/sieve.h"

// The routines that are written with explicit vectors. All products are built from them.
namespace troupe::cpu {

/// A product multiplies 32-bit words.
enum class Words : uint8_t {
  floats,
  pairs,  ///< Two bf16, whose products are added up.
  quads,  ///< Four bytes, the same way: signed in the left factor, and unsigned in the right. Only
          ///< for sifting.
};

/// The words in which `target` best multiplies tensors of `dtype`.
inline Words words_for(Target target, DType dtype) {
  return target == Target::avx512_bf16 && dtype == DType::bf16 ? Words::pairs : Words::floats;
}

constexpr int64_t numbers_per_word(Words words) { return words == Words::pairs ? 2 : 1; }
constexpr int64_t number_bytes(Words words) { return words == Words::pairs ? 2 : 4; }

/// Along a matrix's columns, or along its rows.
enum class Direction : uint8_t { down, across };

/// The most words in a vector, on any target.
inline constexpr int64_t kMostLanes = 16;

/// Part of a row-major matrix.
struct Matrix {
  std::byte* data = nullptr;
  DType dtype = DType::f32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = columns;

  int64_t element_bytes() const { return dtype == DType::f32 ? 4 : (dtype == DType::bf16 ? 2 : 1); }
  Matrix some_rows(int64_t first, int64_t count) const { return block(first, 0, count, columns); }
  /// As much as exists of the block of this size that starts at (row, column).
  Matrix block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {data + (row * stride + column) * element_bytes(), dtype, std::min(height, rows - row),
            std::min(width, columns - column), stride};
  }
};

/// Words in scratch, as a matrix.
inline Matrix word_matrix(float* words, int64_t rows, int64_t columns, int64_t stride) {
  return {reinterpret_cast<std::byte*>(words), DType::f32, rows, columns, stride};
}

/// A pair can start at any bf16, so words need not be aligned.
inline float* past_bytes(float* words, int64_t bytes) {
  return reinterpret_cast<float*>(reinterpret_cast<std::byte*>(words) + bytes);
}

/// A matrix of words, cut into panels of `width` columns. Each is row-major, and `stride` words
/// after the one before. With several panels, the width is a multiple of the vector's.
struct Panels {
  float* words = nullptr;
  int64_t width = 0;
  int64_t stride = 0;

  Panels from_row(int64_t row) const { return {words + row * width, width, stride}; }
};

/// Copies a matrix into panels, row after row. Each row's last vector is filled up with zeros, even
/// if that reaches into the next.
struct Packing {
  Matrix from;
  Panels to;
  Words words = Words::floats;
  Direction pairing = Direction::down;  ///< Where in `from` the second of a pair lies.
  bool transposes = false;
};

/// sums[i][j] = sum over k of a(i, k) * b[k][j]. Word a(i, k) lies row_offsets[i] +
/// depth_offsets[k] bytes into `a`, which describes the windows of an image as well as a matrix.
/// Pairs run along k in both factors.
struct Product {
  /// Whole tiles are computed, so `sums` needs room for this many more rows.
  static constexpr int64_t kSpareRows = 8;

  Words words = Words::floats;
  const std::byte* a = nullptr;
  std::span<const int32_t> row_offsets;
  std::span<const int32_t> depth_offsets;
  Panels b;
  int64_t columns = 0;
  float* sums = nullptr;
  int64_t sums_stride = 0;  ///< A multiple of the vector's width.
  bool accumulates = false;
  Matrix upcoming;  ///< These two are prefetched meanwhile.
  Matrix next_a;
};

/// Lists of the numbers that are not zero, each with an offset in bytes into a dense factor. List i
/// is the entries from starts[i] up to starts[i + 1]. The arrays need a vector of spare room.
struct Lists {
  Words words = Words::floats;  ///< With pairs, the numbers are bf16.
  int32_t* starts = nullptr;
  int32_t* offsets = nullptr;
  std::byte* numbers = nullptr;
};

/// Makes a list of each row of a matrix. A number's offset is its index times `step`.
struct RowListing {
  Matrix from;
  int32_t step = 0;
};

/// Lists the gradient of one image before its max pool, which is zero but for the winners. Makes a
/// list of each pixel that the pool covers, with offsets as in a RowListing of those pixels.
struct PixelListing {
  Matrix dy;  ///< [pooled pixels, filters]
  const uint8_t* winners = nullptr;
  int64_t pooled_width = 0;
  int pool_rows = 0;
  int pool_columns = 0;
  int32_t step = 0;
};

/// Lists the same gradient by filter. An entry's offset is that of its pooled pixel, plus a step
/// for each row and column that the winner lies into its window.
struct FilterListing {
  Matrix dy;  ///< f32 [filters, pooled pixels], readable in whole vectors like the next two.
  const int32_t* winners = nullptr;
  const int32_t* pixel_offsets = nullptr;
  int pool_columns = 0;
  int32_t row_step = 0;
  int32_t column_step = 0;
};

/// Consecutive lists whose products go into one row of sums.
struct Run {
  int32_t first_list = 0;
  int32_t end_list = 0;
  int32_t dense_offset = 0;  ///< In bytes. It is added to the entries' own.
  int32_t sums_offset = 0;   ///< In floats.
};

/// For each run, sums[j] = sum over its entries of number * dense[offset][j]. `dense` holds the
/// same type as the lists. Its rows, and those of `sums`, are touched up to
/// Routines::padded(columns).
struct SparseProduct {
  Lists lists;
  std::span<const Run> runs;
  const float* dense = nullptr;
  int64_t columns = 0;
  float* sums = nullptr;
  bool accumulates = false;
  Matrix upcoming;  ///< Prefetched meanwhile.
};

/// Stores sums as results. `sums` is readable in whole vectors.
struct Finish {
  const float* sums = nullptr;
  int64_t sums_stride = 0;
  Matrix to;
  const float* bias = nullptr;  ///< For each column, or null.
  bool rectifies = false;
  /// With `winners`, laid out as `to`, each result is the maximum of this many rows of sums.
  int cells = 1;
  uint8_t* winners = nullptr;
};

/// Part of a Sieve::Sifting. The queries are rows of `depth` words. The items lie in panels of
/// Routines::strip_width, one after another.
struct SiftedProduct {
  static constexpr int kTileQueries = 6;
  /// A row of quads ends with their unit, its extra columns, and what a query's sums start from.
  static constexpr int kQuadExtras = 4;

  Words words = Words::floats;
  int64_t depth = 0;
  const std::byte* query_words = nullptr;
  int64_t queries = 0;
  float* items = nullptr;
  int64_t first_item = 0;
  int64_t end_item = 0;
  const float* thresholds = nullptr;
  uint32_t* counts = nullptr;
  size_t room = 0;
  Sieve::Pass* passes = nullptr;
};

/// Replaces one sample's scores by `weight` times the gradient of its cross-entropy, as the numbers
/// of `words`. Scores and bias are read in whole vectors, so the bias ends with very low numbers.
struct Softening {
  Words words = Words::floats;
  float* scores = nullptr;
  const float* bias = nullptr;
  int64_t columns = 0;
  int32_t true_class = 0;
  float weight = 1;
};

/// A square of pixels, or of a filter's cells, that may reach beyond its tensor.
struct Patch {
  static constexpr unsigned kRowBits = 8;

  std::byte* tensor = nullptr;
  DType dtype = DType::f32;
  int64_t corner_bytes = 0;
  int64_t row_bytes = 0;
  int64_t column_bytes = 0;
  int64_t upcoming_bytes = 0;  ///< From here to a patch that is prefetched meanwhile.
  uint64_t inside = 0;         ///< A bit for each pixel.

  bool has(unsigned row, unsigned column) const {
    return (inside >> (row * kRowBits + column) & 1U) != 0;
  }
};

/// Goes between a patch and its Winograd points, for whole vectors of channels. Points that are
/// made have the patch's type, and those that are read are f32. Tiles of 4 are for f32 only.
struct Transform {
  enum class Kind : uint8_t { from_image, from_filter, from_result, to_result, to_filter };

  Kind kind = Kind::from_image;
  int tile = 2;
  Patch patch;
  std::byte* points = nullptr;
  int64_t point_bytes = 0;
  int64_t channels = 0;
  const float* bias = nullptr;  ///< For each channel of a result, or null.
};

struct Routines {
  int64_t lanes;         ///< Words in a vector.
  int64_t panel_width;   ///< Of a Product's `b`, unless one narrower panel holds it all.
  int64_t strip_width;   ///< Of a tile of registers.
  int64_t cached_bytes;  ///< Of a panel, that stay in the first-level cache.
  void (*pack)(const Packing&);
  void (*list_rows)(const RowListing&, Lists);
  void (*list_by_pixel)(const PixelListing&, Lists);
  void (*list_by_filter)(const FilterListing&, Lists);
  void (*multiply)(const Product&);
  void (*multiply_sparse)(const SparseProduct&);
  void (*finish)(const Finish&);
  void (*sift)(const SiftedProduct&);
  float (*soften)(const Softening&);  ///< Returns the cross-entropy.
  void (*transform)(const Transform&);

  /// Rounds up to whole vectors of the numbers that `words` hold.
  int64_t padded(int64_t columns, Words words) const {
    return round_up(columns, lanes * numbers_per_word(words));
  }
  int64_t panel_width_for(int64_t columns, Words words) const {
    return std::min(panel_width, padded(columns, words));
  }

  /// Whether it is quicker to visit `listed` numbers through lists than `all` of them in tiles,
  /// which load each vector of a panel once for several rows.
  bool prefers_sparse(int64_t listed, int64_t all, int64_t width, Words words) const {
    const int64_t loads = width + lanes * numbers_per_word(words);
    return 4 * listed * loads < 3 * all * width;
  }
};

const Routines& routines_for(Target target);

/// The size of the fewest equal blocks that cover `extent` and do not exceed `limit`.
inline int64_t block_size(int64_t extent, int64_t limit) {
  return ceil_div(extent, ceil_div(extent, limit));
}

}  // namespace troupe::cpu
