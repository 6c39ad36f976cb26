// Part of routines.cpp: the dense product, one tile of registers at a time.

constexpr int kTileVectors = kIsAvx512 ? 4 : 2;
constexpr int64_t kStripWidth = kTileVectors * kLanes;

/// Adds the products of one word of each row of `a` and one row of `b`.
template <Words kWords, int kRows, int kVectors>
HWY_INLINE void add_to_tile(Floats (&tile)[kRows][kVectors], const std::byte* (&a)[kRows],
                            int64_t offset_bytes, const float* b) {
  Floats b_row[kVectors];
  HWY_UNROLL(4)
  for (int v = 0; v < kVectors; ++v) b_row[v] = hn::LoadU(kFloats, b + v * kLanes);
  HWY_UNROLL(8)
  for (int r = 0; r < kRows; ++r) {
    const Floats word = broadcast_word(a[r] + offset_bytes);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) tile[r][v] = add_product<kWords>(tile[r][v], word, b_row[v]);
  }
}

/// Computes a product that is kVectors wide.
template <Words kWords, int kVectors>
HWY_NOINLINE void multiply_strip(const Product product) {
  constexpr int kRows = kVectors == kTileVectors ? 6 : Product::kSpareRows;
  const int64_t rows = std::ssize(product.row_offsets);
  const int64_t stride = product.sums_stride;
  Prefetcher prefetcher(product.upcoming, ceil_div(rows, kRows));
  Prefetcher of_next_a(product.next_a, ceil_div(rows, kRows));
  for (int64_t first = 0; first < rows; first += kRows) {
    prefetcher.step();
    of_next_a.step();
    float* sums = product.sums + first * stride;
    const std::byte* a[kRows];
    Floats tile[kRows][kVectors];
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      a[r] = product.a + product.row_offsets[std::min(first + r, rows - 1)];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        tile[r][v] = product.accumulates ? hn::LoadU(kFloats, sums + r * stride + v * kLanes)
                                         : hn::Zero(kFloats);
      }
    }
    const float* b = product.b.words;
    for (const int64_t offset : product.depth_offsets) {
      add_to_tile<kWords>(tile, a, offset, b);
      b += product.b.width;
    }
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        hn::StoreU(tile[r][v], kFloats, sums + r * stride + v * kLanes);
      }
    }
  }
}

template <int kVectors = kTileVectors>
void multiply_narrowest_strip(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) {
      return multiply_narrowest_strip<kVectors - 1>(product);
    }
  }
  if constexpr (kIsAvx512) {
    if (product.words == Words::pairs) return multiply_strip<Words::pairs, kVectors>(product);
  }
  multiply_strip<Words::floats, kVectors>(product);
}

void multiply(const Product& product) {
  const int64_t depth = std::ssize(product.depth_offsets);
  const int64_t block = block_size(depth, kCachedBytes / (kPanelWidth * sizeof(float)));
  Product part = product;
  for (int64_t column = 0; column < product.columns; column += kStripWidth) {
    float* strip = product.b.words + column / kPanelWidth * product.b.stride + column % kPanelWidth;
    part.columns = product.columns - column;
    part.sums = product.sums + column;
    for (int64_t k = 0; k < depth; k += block) {
      part.depth_offsets = product.depth_offsets.subspan(k, std::min(block, depth - k));
      part.b.words = strip + k * product.b.width;
      part.accumulates = product.accumulates || k > 0;
      multiply_narrowest_strip(part);
    }
  }
}
