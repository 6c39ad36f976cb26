// Part of routines.cpp: vectors of words, and how they move to and from memory.

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<uint32_t> kBits;
constexpr hn::Rebind<uint16_t, decltype(kBits)> kHalves;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::Rebind<uint8_t, decltype(kBits)> kBytes;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr bool kIsAvx512 = HWY_TARGET <= HWY_AVX3;
template <class T>
constexpr bool kHasMasks = kIsAvx512 || (HWY_TARGET == HWY_AVX2 && sizeof(T) == 4);
/// How much of a panel stays in the first-level cache while the other factor passes by.
constexpr int64_t kCachedBytes = (kIsAvx512 ? 40 : 24) * 1024;
constexpr int64_t kPanelWidth = 4 * kLanes;

/// Loads up to `count` elements, without touching what lies behind them. Other lanes are zero.
template <class Tag>
HWY_INLINE auto load_first(Tag tag, const void* from, int64_t count) {
  using T = hn::TFromD<Tag>;
  const auto* elements = static_cast<const T*>(from);
  if (count >= static_cast<int64_t>(hn::MaxLanes(tag))) return hn::LoadU(tag, elements);
  if constexpr (kHasMasks<T>) return hn::MaskedLoad(hn::FirstN(tag, count), tag, elements);
  std::array<T, hn::MaxLanes(Tag())> lanes{};
  std::copy_n(elements, count, lanes.data());
  return hn::LoadU(tag, lanes.data());
}

template <class Tag>
HWY_INLINE void store_first(hn::Vec<Tag> vector, Tag tag, void* to, int64_t count) {
  using T = hn::TFromD<Tag>;
  auto* elements = static_cast<T*>(to);
  if (count >= static_cast<int64_t>(hn::MaxLanes(tag))) return hn::StoreU(vector, tag, elements);
  if constexpr (kHasMasks<T>)
    return hn::BlendedStore(vector, hn::FirstN(tag, count), tag, elements);
  std::array<T, hn::MaxLanes(Tag())> lanes;
  hn::StoreU(vector, tag, lanes.data());
  std::copy_n(lanes.data(), count, elements);
}

HWY_INLINE Floats load(const float* from, int64_t count) {
  return load_first(kFloats, from, count);
}

HWY_INLINE Floats load(const BFloat16* from, int64_t count) {
  const auto bits = hn::PromoteTo(kBits, load_first(kHalves, from, count));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
}

/// Keeps winners whole numbers, whose bits only travel as floats.
HWY_INLINE Floats load(const uint8_t* from, int64_t count) {
  return hn::BitCast(kFloats, hn::PromoteTo(kBits, load_first(kBytes, from, count)));
}

HWY_INLINE void store(Floats vector, float* to, int64_t count) {
  store_first(vector, kFloats, to, count);
}

/// Rounds as BFloat16 does; Highway's own conversion truncates.
HWY_INLINE void store(Floats vector, BFloat16* to, int64_t count) {
  const auto bits = hn::BitCast(kBits, vector);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kBits, 1));
  const auto rounded = hn::Add(hn::Add(bits, odd), hn::Set(kBits, 0x7fff));
  // A NaN that arithmetic made is quiet, so its upper half is NaN too.
  const auto kept = hn::IfThenElse(hn::RebindMask(kBits, hn::IsNaN(vector)), bits, rounded);
  store_first(hn::TruncateTo(kHalves, hn::ShiftRight<16>(kept)), kHalves, to, count);
}

HWY_INLINE void store_natively(Floats vector, float* to, int64_t count) {
  store(vector, to, count);
}

/// Only CPUs that multiply pairs get here, and they can also round to them.
HWY_INLINE void store_natively(Floats vector, BFloat16* to, int64_t count) {
#if HWY_TARGET <= HWY_AVX3
  hn::Vec<decltype(kHalves)> halves;
  asm("vcvtneps2bf16 %1, %0" : "=v"(halves.raw) : "v"(vector.raw));
  store_first(halves, kHalves, to, count);
#else
  store(vector, to, count);
#endif
}

HWY_INLINE Floats broadcast_word(const std::byte* from) {
  float word = 0;
  std::memcpy(&word, from, sizeof word);
  return hn::Set(kFloats, word);
}

/// sum + a * b, where a word of pairs holds two products. With quads, the sum is the bits of an
/// integer.
template <Words kWords>
HWY_INLINE Floats add_product(Floats sum, Floats a, Floats b) {
#if HWY_TARGET <= HWY_AVX3
  if constexpr (kWords == Words::pairs) {
    // The intrinsic would need a target of its own, which Highway 1.0 lacks.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "vm"(b.raw));
    return sum;
  }
  if constexpr (kWords == Words::quads) {
    asm("vpdpbusd %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return hn::MulAdd(a, b, sum);
}

/// Fetches a matrix into the second-level cache in even steps, while other work goes on.
class Prefetcher {
 public:
  Prefetcher(const Matrix& matrix, int64_t steps)
      : row_(matrix.data),
        rows_left_(matrix.rows),
        rows_per_step_(ceil_div(matrix.rows, std::max<int64_t>(steps, 1))),
        row_bytes_(matrix.columns * matrix.element_bytes()),
        stride_bytes_(matrix.stride * matrix.element_bytes()) {}

  HWY_INLINE void step() {
    for (int64_t i = 0; i < rows_per_step_ && rows_left_ > 0; ++i, --rows_left_) {
      for (int64_t at = 0; at < row_bytes_; at += kLineBytes) __builtin_prefetch(row_ + at, 0, 2);
      row_ += stride_bytes_;
    }
  }

 private:
  static constexpr int64_t kLineBytes = 64;

  const std::byte* row_;
  int64_t rows_left_;
  int64_t rows_per_step_;
  int64_t row_bytes_;
  int64_t stride_bytes_;
};
