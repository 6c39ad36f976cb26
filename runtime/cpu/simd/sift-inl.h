// Part of routines.cpp: a product whose sums are compared with thresholds, and never stored.

/// The scores of one strip of items, for the queries that let any of them pass. Every query's are
/// written, and most overwritten, since a branch among the products is costly to mispredict.
class PassingRows {
 public:
  HWY_INLINE void offer(const Floats (&scores)[kTileVectors], int64_t query, float threshold,
                        bool counts) {
    Row& row = rows_[count_];
    row.query = query;
    Floats highest = scores[0];
    HWY_UNROLL(4)
    for (int v = 0; v < kTileVectors; ++v) {
      hn::Store(scores[v], kFloats, &row.scores[v * kLanes]);
      if (v > 0) highest = hn::Max(highest, scores[v]);
    }
    const bool passes = !hn::AllFalse(kFloats, hn::Gt(highest, hn::Set(kFloats, threshold)));
    count_ += static_cast<int>(passes) & static_cast<int>(counts);
  }

  bool has_room_for_tile() const { return count_ + SiftedProduct::kTileQueries <= kRoom; }

  HWY_NOINLINE void note_passes(const SiftedProduct& job, int64_t first_item) {
    const uint64_t items = ~uint64_t{0} >> (64 - std::min(job.end_item - first_item, kStripWidth));
    for (const Row& row : std::span(rows_).first(std::exchange(count_, 0))) {
      uint32_t count = job.counts[row.query];
      Sieve::Pass* passes = job.passes + row.query * job.room;
      for (uint64_t lanes = above(row, job.thresholds[row.query]) & items; lanes != 0;
           lanes &= lanes - 1, ++count) {
        const int lane = std::countr_zero(lanes);
        if (count < job.room)
          passes[count] = {row.scores[lane], static_cast<uint32_t>(first_item + lane)};
      }
      job.counts[row.query] = count;
    }
  }

 private:
  static constexpr int kRoom = 32;

  struct Row {
    alignas(sizeof(Floats)) std::array<float, kStripWidth> scores;
    int64_t query;
  };

  /// A bit for each score.
  static HWY_INLINE uint64_t above(const Row& row, float threshold) {
    uint64_t all = 0;
    HWY_UNROLL(4)
    for (int v = 0; v < kTileVectors; ++v) {
      uint64_t bits = 0;
      const Floats scores = hn::Load(kFloats, &row.scores[v * kLanes]);
      hn::StoreMaskBits(kFloats, hn::Gt(scores, hn::Set(kFloats, threshold)),
                        reinterpret_cast<uint8_t*>(&bits));
      all |= bits << (v * kLanes);
    }
    return all;
  }

  std::array<Row, kRoom> rows_;
  int count_ = 0;
};

/// Turns sums of quads into scores. `query` and `items` point to their extras.
HWY_INLINE void scale_quads(Floats (&sums)[kTileVectors], const std::byte* query,
                            const float* items) {
  const Floats unit = broadcast_word(query);
  const Floats first = broadcast_word(query + sizeof(float));
  const Floats second = broadcast_word(query + 2 * sizeof(float));
  HWY_UNROLL(4)
  for (int v = 0; v < kTileVectors; ++v) {
    const auto extra = [&](int index) {
      return hn::LoadU(kFloats, items + index * kStripWidth + v * kLanes);
    };
    const Floats product = hn::Mul(hn::ConvertTo(kFloats, hn::BitCast(kInts, sums[v])), extra(0));
    sums[v] = hn::MulAdd(second, extra(2), hn::MulAdd(first, extra(1), hn::Mul(product, unit)));
  }
}

template <Words kWords>
HWY_NOINLINE void sift_with(const SiftedProduct job) {
  constexpr int kRows = SiftedProduct::kTileQueries;
  const int64_t row_bytes = job.depth * sizeof(float);
  constexpr bool kIsQuads = kWords == Words::quads;
  const int64_t summed = job.depth - (kIsQuads ? SiftedProduct::kQuadExtras : 0);
  PassingRows passing;
  for (int64_t item = job.first_item; item < job.end_item; item += kStripWidth) {
    float* strip = job.items + item * job.depth;
    const int64_t next_words = item + kStripWidth < job.end_item ? kStripWidth : 0;
    Prefetcher prefetcher(
        word_matrix(strip + kStripWidth * job.depth, job.depth, next_words, kStripWidth),
        ceil_div(job.queries, kRows));
    for (int64_t first = 0; first < job.queries; first += kRows) {
      prefetcher.step();
      const std::byte* a[kRows];
      Floats tile[kRows][kTileVectors];
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        a[r] = job.query_words + std::min(first + r, job.queries - 1) * row_bytes;
        HWY_UNROLL(4)
        for (Floats& sum : tile[r])
          sum = kIsQuads ? broadcast_word(a[r] + row_bytes - sizeof(float)) : hn::Zero(kFloats);
      }
      for (int64_t k = 0; k < summed; ++k)
        add_to_tile<kWords>(tile, a, k * sizeof(float), strip + k * kStripWidth);
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        if constexpr (kIsQuads)
          scale_quads(tile[r], a[r] + summed * sizeof(float), strip + summed * kStripWidth);
        const int64_t query = std::min(first + r, job.queries - 1);
        passing.offer(tile[r], query, job.thresholds[query], query == first + r);
      }
      if (!passing.has_room_for_tile()) passing.note_passes(job, item);
    }
    passing.note_passes(job, item);
  }
}

void sift(const SiftedProduct& job) {
  if constexpr (kIsAvx512) {
    if (job.words == Words::pairs) return sift_with<Words::pairs>(job);
    if (job.words == Words::quads) return sift_with<Words::quads>(job);
  }
  sift_with<Words::floats>(job);
}
