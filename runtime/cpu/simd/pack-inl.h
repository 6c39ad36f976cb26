// Part of routines.cpp: turns a matrix into panels of words.

/// Reads each number as a word of its own.
template <class T>
struct FloatReader {
  Matrix from;
  int64_t rows = from.rows;
  int64_t columns = from.columns;

  HWY_INLINE Floats read(int64_t row, int64_t column) const {
    return load(reinterpret_cast<const T*>(from.data) + row * from.stride + column,
                columns - column);
  }
};

#if HWY_TARGET <= HWY_AVX3
/// Reads neighbours in a row as one word.
struct PairsAcrossReader {
  Matrix from;
  int64_t rows = from.rows;
  int64_t columns = ceil_div(from.columns, 2);

  HWY_INLINE Floats read(int64_t row, int64_t column) const {
    const auto* first = reinterpret_cast<const BFloat16*>(from.data) + row * from.stride;
    const hn::ScalableTag<uint16_t> halves;
    return hn::BitCast(kFloats, load_first(halves, first + 2 * column, from.columns - 2 * column));
  }
};

/// Reads neighbours in a column as one word.
struct PairsDownReader {
  Matrix from;
  int64_t rows = ceil_div(from.rows, 2);
  int64_t columns = from.columns;

  HWY_INLINE Floats read(int64_t row, int64_t column) const {
    const auto* first =
        reinterpret_cast<const BFloat16*>(from.data) + 2 * row * from.stride + column;
    const auto low = hn::PromoteTo(kBits, load_first(kHalves, first, columns - column));
    if (2 * row + 1 == from.rows) return hn::BitCast(kFloats, low);
    return hn::Or(hn::BitCast(kFloats, low), load(first + from.stride, columns - column));
  }
};
#endif

/// Each round moves one bit of a word's lane number into its vector number.
HWY_INLINE void transpose([[maybe_unused]] Floats (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  HWY_UNROLL(4)
  for (int round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    HWY_UNROLL(8)
    for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

template <class Reader>
void pack_straight(const Reader reader, const Panels to) {
  for (int64_t row = 0; row < reader.rows; ++row) {
    float* panel_row = to.words + row * to.width;
    for (int64_t first = 0; first < reader.columns; first += to.width, panel_row += to.stride) {
      const int64_t width = std::min(to.width, reader.columns - first);
      for (int64_t i = 0; i < width; i += kLanes) {
        hn::StoreU(reader.read(row, first + i), kFloats, panel_row + i);
      }
    }
  }
}

template <class Reader>
void pack_transposed(const Reader reader, const Panels to) {
  for (int64_t row = 0; row < reader.rows; row += kLanes) {
    float* strip = to.words + row / to.width * to.stride + row % to.width;
    for (int64_t column = 0; column < reader.columns; column += kLanes) {
      Floats square[kLanes];
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) {
        square[i] = row + i < reader.rows ? reader.read(row + i, column) : hn::Zero(kFloats);
      }
      transpose(square);
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) {
        if (column + i >= reader.columns) break;
        hn::StoreU(square[i], kFloats, strip + (column + i) * to.width);
      }
    }
  }
}

template <class Reader>
void pack_with(const Packing& packing) {
  const Reader reader{packing.from};
  packing.transposes ? pack_transposed(reader, packing.to) : pack_straight(reader, packing.to);
}

void pack(const Packing& packing) {
#if HWY_TARGET <= HWY_AVX3
  if (packing.words == Words::pairs) {
    return packing.pairing == Direction::across ? pack_with<PairsAcrossReader>(packing)
                                                : pack_with<PairsDownReader>(packing);
  }
#endif
  if (packing.from.dtype == DType::u8) return pack_with<FloatReader<uint8_t>>(packing);
  packing.from.dtype == DType::bf16 ? pack_with<FloatReader<BFloat16>>(packing)
                                    : pack_with<FloatReader<float>>(packing);
}
