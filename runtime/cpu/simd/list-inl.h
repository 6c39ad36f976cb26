// Part of routines.cpp: lists the numbers that are not zero.

#if HWY_TARGET == HWY_AVX2
/// For each mask, the lanes that it keeps.
constexpr auto kKeptLanes = [] {
  std::array<std::array<uint8_t, kLanes>, 1U << kLanes> table{};
  for (unsigned mask = 0; mask < table.size(); ++mask) {
    int count = 0;
    for (uint8_t lane = 0; lane < kLanes; ++lane) {
      if ((mask >> lane & 1U) != 0) table[mask][count++] = lane;
    }
  }
  return table;
}();
#endif

/// Moves the lanes to keep to the front.
HWY_INLINE Floats compress(Floats lanes, hn::Mask<decltype(kFloats)> keep) {
#if HWY_TARGET == HWY_AVX2
  // Highway 1.0's own builds its table on the stack in every call.
  std::array<uint8_t, 8> mask{};
  hn::StoreMaskBits(kFloats, keep, mask.data());
  const Ints kept = hn::PromoteTo(kInts, hn::LoadU(kBytes, kKeptLanes[mask[0]].data()));
  return hn::TableLookupLanes(lanes, hn::IndicesFromVec(kFloats, kept));
#else
  return hn::Compress(lanes, keep);
#endif
}

class ListWriter {
 public:
  explicit ListWriter(Lists lists) : lists_(lists) { *lists_.starts = 0; }

  /// Adds the lanes that are not zero. NaN is listed.
  HWY_INLINE void add(Floats numbers, Ints offsets) {
    const auto is_live = hn::Not(hn::Eq(numbers, hn::Zero(kFloats)));
    // Compressing straight to memory is very slow on some CPUs.
    const Ints live_offsets = hn::BitCast(kInts, compress(hn::BitCast(kFloats, offsets), is_live));
    hn::StoreU(live_offsets, kInts, lists_.offsets + size_);
    const Floats live = compress(numbers, is_live);
    if (kIsAvx512 && lists_.words == Words::pairs) {
      const auto halves = hn::TruncateTo(kHalves, hn::ShiftRight<16>(hn::BitCast(kBits, live)));
      hn::StoreU(halves, kHalves, reinterpret_cast<uint16_t*>(lists_.numbers) + size_);
    } else {
      hn::StoreU(live, kFloats, reinterpret_cast<float*>(lists_.numbers) + size_);
    }
    size_ += hn::CountTrue(kFloats, is_live);
  }

  void end_list() { *++lists_.starts = static_cast<int32_t>(size_); }

 private:
  Lists lists_;
  size_t size_ = 0;
};

/// The offsets of a vector of numbers that starts at `index`.
HWY_INLINE Ints offsets_from(int64_t index, int32_t step) {
  const Ints lanes = hn::Mul(hn::Iota(kInts, 0), hn::Set(kInts, step));
  return hn::Add(lanes, hn::Set(kInts, static_cast<int32_t>(index * step)));
}

template <class T>
void list_rows_as(const Matrix from, int32_t step, Lists lists) {
  ListWriter writer(lists);
  for (int64_t row = 0; row < from.rows; ++row) {
    for (int64_t column = 0; column < from.columns; column += kLanes) {
      const int64_t index = row * from.stride + column;
      writer.add(load(reinterpret_cast<const T*>(from.data) + index, from.columns - column),
                 offsets_from(index, step));
    }
    writer.end_list();
  }
}

void list_rows(const RowListing& job, Lists lists) {
  with_float_type(job.from.dtype, [&]<class T>(T) { list_rows_as<T>(job.from, job.step, lists); });
}

template <class T>
void list_by_pixel_as(const PixelListing job, Lists lists) {
  const int64_t filters = job.dy.columns;
  ListWriter writer(lists);
  int64_t pixel = 0;
  const auto list_cell = [&](int64_t pooled, int cell) {
    for (int64_t k = 0; k < filters; k += kLanes) {
      const int64_t at = pooled * filters + k;
      const Ints winners = hn::BitCast(kInts, load(job.winners + at, filters - k));
      const auto won = hn::RebindMask(kFloats, hn::Eq(winners, hn::Set(kInts, cell)));
      const Floats dy = load(reinterpret_cast<const T*>(job.dy.data) + at, filters - k);
      writer.add(hn::IfThenElseZero(won, dy), offsets_from(pixel * filters + k, job.step));
    }
    writer.end_list();
    ++pixel;
  };
  for (int64_t first = 0; first < job.dy.rows; first += job.pooled_width) {
    for (int row = 0; row < job.pool_rows; ++row) {
      for (int64_t pooled = first; pooled < first + job.pooled_width; ++pooled) {
        for (int i = 0; i < job.pool_columns; ++i) list_cell(pooled, row * job.pool_columns + i);
      }
    }
  }
}

void list_by_pixel(const PixelListing& job, Lists lists) {
  with_float_type(job.dy.dtype, [&]<class T>(T) { list_by_pixel_as<T>(job, lists); });
}

void list_by_filter(const FilterListing& job, Lists lists) {
  const Matrix dy = job.dy;
  // Exact for winners below 256.
  const Ints reciprocal = hn::Set(kInts, ceil_div(1 << 16, job.pool_columns));
  const Ints column_step = hn::Set(kInts, job.column_step);
  const Ints wrap_step = hn::Set(kInts, job.row_step - job.pool_columns * job.column_step);
  ListWriter writer(lists);
  for (int64_t filter = 0; filter < dy.rows; ++filter) {
    for (int64_t pixel = 0; pixel < dy.columns; pixel += kLanes) {
      const int64_t at = filter * dy.stride + pixel;
      const Ints winners = hn::LoadU(kInts, job.winners + at);
      const Ints rows = hn::ShiftRight<16>(hn::Mul(winners, reciprocal));
      const Ints within = hn::Add(hn::Mul(winners, column_step), hn::Mul(rows, wrap_step));
      writer.add(hn::LoadU(kFloats, reinterpret_cast<const float*>(dy.data) + at),
                 hn::Add(within, hn::LoadU(kInts, job.pixel_offsets + pixel)));
    }
    writer.end_list();
  }
}
