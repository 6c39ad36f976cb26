// Part of routines.cpp: the transforms of Winograd's minimal filtering, as in Lavin and Gray
// (2016).

/// For results of kTile x kTile pixels. The paper calls these B', G and A'.
template <int kTile>
struct Winograd;

template <>
struct Winograd<2> {
  static constexpr float kImage[4][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
  static constexpr float kFilter[4][3] = {{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};
  static constexpr float kResult[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
};

template <>
struct Winograd<4> {
  static constexpr float kImage[6][6] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0},
                                         {0, 4, -4, -1, 1, 0}, {0, -2, -1, 2, 1, 0},
                                         {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
  static constexpr float kFilter[6][3] = {{1.F / 4, 0, 0},
                                          {-1.F / 6, -1.F / 6, -1.F / 6},
                                          {-1.F / 6, 1.F / 6, -1.F / 6},
                                          {1.F / 24, 1.F / 12, 1.F / 6},
                                          {1.F / 24, -1.F / 12, 1.F / 6},
                                          {0, 0, 1}};
  static constexpr float kResult[4][6] = {
      {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};
};

/// Row `row` of the matrix, or of its transpose, times `terms`. Unrolling drops the zeros.
template <const auto& kMatrix, bool kTransposes, int kCount>
HWY_INLINE Floats combine(int row, const Floats (&terms)[kCount]) {
  Floats sum = hn::Zero(kFloats);
  bool is_first = true;
  HWY_UNROLL(6)
  for (int i = 0; i < kCount; ++i) {
    const float factor = kTransposes ? kMatrix[i][row] : kMatrix[row][i];
    if (factor == 0) continue;
    const Floats factors = hn::Set(kFloats, factor);
    if (std::exchange(is_first, false)) {
      sum = hn::Mul(terms[i], factors);
    } else if (factor == 1 || factor == -1) {
      sum = factor == 1 ? hn::Add(sum, terms[i]) : hn::Sub(sum, terms[i]);
    } else {
      sum = hn::MulAdd(terms[i], factors, sum);
    }
  }
  return sum;
}

/// M x M', where M is the matrix or its transpose, for each channel.
template <const auto& kMatrix, bool kTransposes, bool kLeavesPoints, class T>
HWY_NOINLINE void transform_with(const Transform& job) {
  constexpr int kFrom = kTransposes ? std::size(kMatrix) : std::size(kMatrix[0]);
  constexpr int kTo = kTransposes ? std::size(kMatrix[0]) : std::size(kMatrix);
  using Point = std::conditional_t<kLeavesPoints, float, T>;
  const Patch patch = job.patch;
  const int64_t stride = job.point_bytes;
  for (int64_t channel = 0; channel < job.channels; channel += kLanes) {
    const auto pixel = [&](int i, int j) {
      const int64_t place = patch.corner_bytes + i * patch.row_bytes + j * patch.column_bytes;
      T* numbers = reinterpret_cast<T*>(patch.tensor + place) + channel;
      __builtin_prefetch(reinterpret_cast<std::byte*>(numbers) + patch.upcoming_bytes, 0, 2);
      return numbers;
    };
    const auto point = [&](int index) {
      return reinterpret_cast<Point*>(job.points + index * stride) + channel;
    };
    Floats half[kTo][kFrom];
    HWY_UNROLL(6)
    for (int i = 0; i < kFrom; ++i) {
      Floats row[kFrom];
      HWY_UNROLL(6)
      for (int j = 0; j < kFrom; ++j) {
        if constexpr (kLeavesPoints) row[j] = load(point(i * kFrom + j), kLanes);
        if constexpr (!kLeavesPoints)
          row[j] = patch.has(i, j) ? load(pixel(i, j), kLanes) : hn::Zero(kFloats);
      }
      HWY_UNROLL(6)
      for (int j = 0; j < kTo; ++j) half[j][i] = combine<kMatrix, kTransposes>(j, row);
    }
    const Floats bias = job.bias != nullptr ? load(job.bias + channel, kLanes) : hn::Zero(kFloats);
    HWY_UNROLL(6)
    for (int j = 0; j < kTo; ++j) {
      HWY_UNROLL(6)
      for (int i = 0; i < kTo; ++i) {
        const Floats y = combine<kMatrix, kTransposes>(i, half[j]);
        if constexpr (!kLeavesPoints) store_natively(y, point(i * kTo + j), kLanes);
        if (kLeavesPoints && patch.has(i, j)) store_natively(hn::Add(y, bias), pixel(i, j), kLanes);
      }
    }
  }
}

template <class Matrices, class T>
void transform_as(const Transform& job) {
  using enum Transform::Kind;
  switch (job.kind) {
    case from_image: return transform_with<Matrices::kImage, false, false, T>(job);
    case from_filter: return transform_with<Matrices::kFilter, false, false, T>(job);
    case from_result: return transform_with<Matrices::kResult, true, false, T>(job);
    case to_result: return transform_with<Matrices::kResult, false, true, T>(job);
    case to_filter: return transform_with<Matrices::kFilter, true, true, T>(job);
  }
}

void transform(const Transform& job) {
  if (job.tile == 4) return transform_as<Winograd<4>, float>(job);
  with_float_type(job.patch.dtype, [&]<class T>(T) { transform_as<Winograd<2>, T>(job); });
}
