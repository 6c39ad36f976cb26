// Part of routines.cpp: the product of lists and a dense factor.

constexpr int kMostSparseVectors = 10;

/// What is left of one run.
struct Entries {
  Lists lists;
  const std::byte* dense;
  int64_t next;
  int64_t end;

  HWY_INLINE const float* row(int64_t entry) const {
    const auto* address = reinterpret_cast<const float*>(dense + lists.offsets[entry]);
    // Keeps the address in one register: an indexed one costs each product more.
    asm("" : "+r"(address));
    return address;
  }
};

template <Words kWords, int kVectors>
struct RunAdder;

template <int kVectors>
struct RunAdder<Words::floats, kVectors> : Entries {
  void begin(Floats* /*sums*/) {}

  /// Adds the next entry's products, unless there is none.
  HWY_INLINE bool add_next(Floats* sums) {
    if (next == end) return false;
    const Floats number = broadcast_word(lists.numbers + next * sizeof(float));
    const float* from = row(next++);
    HWY_UNROLL(10)
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(number, hn::LoadU(kFloats, from + v * kLanes), sums[v]);
    }
    return true;
  }

  static Floats in_order(const Floats* sums, int v) { return sums[v]; }
};

#if HWY_TARGET <= HWY_AVX3
/// Takes two entries at a time, and makes pairs by interleaving their rows.
template <int kVectors>
struct RunAdder<Words::pairs, kVectors> : Entries {
  /// An odd entry is paired with zero.
  HWY_INLINE void begin(Floats* sums) {
    if ((end - next) % 2 == 0) return;
    const Floats first_half = hn::BitCast(kFloats, hn::Set(kBits, 0xffff));
    add(sums, hn::And(numbers(), first_half), row(next), row(next));
    ++next;
  }

  HWY_INLINE bool add_next(Floats* sums) {
    if (next == end) return false;
    add(sums, numbers(), row(next), row(next + 1));
    next += 2;
    return true;
  }

  /// Interleaving deals the columns out to two vectors, four at a time.
  HWY_INLINE static Floats in_order(const Floats* sums, int v) {
    const __m512i dealt = _mm512_setr_epi32(0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23);
    const auto lanes = hn::Add(Ints{dealt}, hn::Set(kInts, v % 2 * 8));
    return {_mm512_permutex2var_ps(sums[v & ~1].raw, lanes.raw, sums[v | 1].raw)};
  }

 private:
  HWY_INLINE Floats numbers() const {
    return broadcast_word(lists.numbers + next * sizeof(BFloat16));
  }

  HWY_INLINE static void add(Floats* sums, Floats pair, const float* first, const float* second) {
    const hn::ScalableTag<uint16_t> halves;
    HWY_UNROLL(5)
    for (int v = 0; v < kVectors; v += 2) {
      auto a = hn::BitCast(halves, hn::LoadU(kFloats, first + v / 2 * kLanes));
      auto b = hn::BitCast(halves, hn::LoadU(kFloats, second + v / 2 * kLanes));
      // Or the compiler loads them again for the second use.
      asm("" : "+v"(a.raw), "+v"(b.raw));
      const Floats lower = hn::BitCast(kFloats, hn::InterleaveLower(halves, a, b));
      const Floats upper = hn::BitCast(kFloats, hn::InterleaveUpper(halves, a, b));
      sums[v] = add_product<Words::pairs>(sums[v], pair, lower);
      sums[v + 1] = add_product<Words::pairs>(sums[v + 1], pair, upper);
    }
  }
};
#endif

/// Adds to the sets in turn. Without a loop for the remainder, a run's length costs one
/// mispredicted branch at most.
template <class Adder, class Sums, size_t... kSet>
HWY_INLINE void add_run(Adder adder, Sums* sets, std::index_sequence<kSet...> /*sets*/) {
  adder.begin(sets[sizeof...(kSet) - 1]);
  while ((adder.add_next(sets[kSet]) && ...)) {
  }
}

template <Words kWords, int kVectors>
HWY_NOINLINE void multiply_slice(const SparseProduct product) {
  using Adder = RunAdder<kWords, kVectors>;
  // Enough independent sums to hide the latency of adding to one.
  constexpr int kSets = std::min(ceil_div(8, kVectors), 4);
  const Lists lists = product.lists;
  const auto* dense = reinterpret_cast<const std::byte*>(product.dense);
  Prefetcher prefetcher(product.upcoming, std::ssize(product.runs));
  for (const Run& run : product.runs) {
    prefetcher.step();
    Floats sets[kSets][kVectors];
    HWY_UNROLL(16)
    for (int i = 0; i < kSets * kVectors; ++i) sets[i / kVectors][i % kVectors] = hn::Zero(kFloats);
    add_run(Adder{{lists, dense + run.dense_offset, lists.starts[run.first_list],
                   lists.starts[run.end_list]}},
            sets, std::make_index_sequence<kSets>());
    HWY_UNROLL(16)
    for (int i = kVectors; i < kSets * kVectors; ++i) {
      sets[0][i % kVectors] = hn::Add(sets[0][i % kVectors], sets[i / kVectors][i % kVectors]);
    }
    float* sums = product.sums + run.sums_offset;
    HWY_UNROLL(10)
    for (int v = 0; v < kVectors; ++v) {
      Floats sum = Adder::in_order(sets[0], v);
      if (product.accumulates) sum = hn::Add(sum, hn::LoadU(kFloats, sums + v * kLanes));
      hn::StoreU(sum, kFloats, sums + v * kLanes);
    }
  }
}

template <Words kWords, int kVectors = kMostSparseVectors>
void multiply_narrowest_slice(const SparseProduct& product) {
  constexpr int kNarrower = kVectors - numbers_per_word(kWords);
  if constexpr (kNarrower > 0) {
    if (product.columns <= kNarrower * kLanes) {
      return multiply_narrowest_slice<kWords, kNarrower>(product);
    }
  }
  multiply_slice<kWords, kVectors>(product);
}

template <Words kWords>
void multiply_slices(const SparseProduct& product) {
  constexpr int64_t kPerWord = numbers_per_word(kWords);
  constexpr int64_t kPerVector = kLanes * kPerWord;
  const int64_t width =
      block_size(ceil_div(product.columns, kPerVector), kMostSparseVectors / kPerWord) * kPerVector;
  SparseProduct slice = product;
  for (int64_t column = 0; column < product.columns; column += width) {
    slice.dense = product.dense + column / kPerWord;
    slice.sums = product.sums + column;
    slice.columns = std::min(width, product.columns - column);
    multiply_narrowest_slice<kWords>(slice);
  }
}

void multiply_sparse(const SparseProduct& product) {
#if HWY_TARGET <= HWY_AVX3
  if (product.lists.words == Words::pairs) return multiply_slices<Words::pairs>(product);
#endif
  multiply_slices<Words::floats>(product);
}
