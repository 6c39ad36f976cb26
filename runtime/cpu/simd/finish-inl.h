// Part of routines.cpp: turns sums into results.

/// The maximum of `cells` rows. The first wins a tie, and NaN beats everything.
HWY_INLINE Floats pool(const float* sums, const Finish& job, uint8_t* winners, int64_t count) {
  Floats best = hn::LoadU(kFloats, sums);
  auto winner = hn::Zero(kBits);
  for (int cell = 1; cell < job.cells; ++cell) {
    const Floats sum = hn::LoadU(kFloats, sums + cell * job.sums_stride);
    const auto wins = hn::Or(hn::Gt(sum, best), hn::IsNaN(sum));
    best = hn::IfThenElse(wins, sum, best);
    winner = hn::IfThenElse(hn::RebindMask(kBits, wins), hn::Set(kBits, cell), winner);
  }
  store_first(hn::TruncateTo(kBytes, winner), kBytes, winners, count);
  return best;
}

/// `kRounds` says that the CPU has an instruction that rounds to T.
template <class T, bool kRounds, bool kPools>
void finish_as(const Finish job) {
  const Floats floor = hn::Set(kFloats, job.rectifies ? 0 : -INFINITY);
  for (int64_t row = 0; row < job.to.rows; ++row) {
    const float* sums = job.sums + row * job.cells * job.sums_stride;
    const auto finish_vector = [&](int64_t column, int64_t count) HWY_ATTR {
      const int64_t at = row * job.to.stride + column;
      Floats y = kPools ? pool(sums + column, job, job.winners + at, count)
                        : hn::LoadU(kFloats, sums + column);
      if (job.bias != nullptr) y = hn::Add(y, load(job.bias + column, count));
      // Unlike a maximum, this keeps NaN.
      y = hn::IfThenZeroElse(hn::Lt(y, floor), y);
      T* to = reinterpret_cast<T*>(job.to.data) + at;
      kRounds ? store_natively(y, to, count) : store(y, to, count);
    };
    int64_t column = 0;
    for (; column + kLanes <= job.to.columns; column += kLanes) finish_vector(column, kLanes);
    if (column < job.to.columns) finish_vector(column, job.to.columns - column);
  }
}

template <class T, bool kRounds = false>
[[gnu::flatten]] void finish_to(const Finish& job) {
  job.winners != nullptr ? finish_as<T, kRounds, true>(job) : finish_as<T, kRounds, false>(job);
}

void finish(const Finish& job) {
  if (job.to.dtype == DType::f32) return finish_to<float>(job);
  if constexpr (kIsAvx512) {
    if (best_target() == Target::avx512_bf16) return finish_to<BFloat16, true>(job);
  }
  finish_to<BFloat16>(job);
}
