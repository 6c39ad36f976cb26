#pragma once

#include <array>
#include <numeric>

#include "runtime/cpu/kernel.h"

namespace troupe::cpu {

/// What an element adds to one or two sums.
struct Terms {
  float first = 0;
  float second = 0;
};

/// Loops over a tensor whose last axis is its channels. Few channels would leave vectors half
/// empty, so several rows are taken as one wide row, whose elements are called slots.
class ChannelLoop {
 public:
  ChannelLoop(Site& site, const TensorType& type)
      : team_(site.team()),
        size_(type.size()),
        channels_(type.columns()),
        slots_(channels_ * rows_as_one(channels_)),
        partial_sums_(site.reserve_per_thread<float>(kMostSums * slots_)) {}

  int64_t channels() const { return channels_; }
  int64_t slots() const { return slots_; }
  float rows() const { return static_cast<float>(size_) / static_cast<float>(channels_); }

  /// Gives each slot the value of_channel(its channel).
  template <class OfChannel>
  const float* spread(float* slots, OfChannel of_channel) const {
    for (int64_t c = 0; c < channels_; ++c) slots[c] = of_channel(c);
    for (int64_t slot = channels_; slot < slots_; ++slot) slots[slot] = slots[slot - channels_];
    return slots;
  }

  /// Calls element(index, slot, part) for each element.
  template <class Element>
  void for_each(Element element) const {
    team_.share_vectorized(wide_rows(), slots_, [element, size = size_, slots = slots_](Part part) {
      for (int64_t first = part.first * slots; first < part.end * slots; first += slots) {
        const int64_t count = std::min(slots, size - first);
#pragma omp simd
        for (int64_t slot = 0; slot < count; ++slot) element(first + slot, slot, part.index);
      }
    });
  }

  /// Sets each channel's totals to the sums of terms(index, slot) over its elements.
  template <size_t kSums, class TermsOf>
  void sum(const Call& call, std::array<float*, kSums> totals, TermsOf terms) const {
    static_assert(kSums <= kMostSums);
    float* sums = call.at(partial_sums_);
    const int64_t stride = partial_sums_.stride();
    const int parts = team_.parts(wide_rows(), slots_);
    std::fill_n(sums, parts * stride, 0.0F);
    for_each([=, slots = slots_](int64_t i, int64_t slot, int part) {
      const auto [first, second] = terms(i, slot);
      sums[part * stride + slot] += first;
      if (kSums > 1) sums[part * stride + slots + slot] += second;
    });
    for (float* total : totals) {
      std::fill_n(total, channels_, 0.0F);
      for (int part = 0; part < parts; ++part) {
        for (int64_t first = 0; first < slots_; first += channels_) {
          for (int64_t c = 0; c < channels_; ++c) total[c] += sums[part * stride + first + c];
        }
      }
      sums += slots_;
    }
  }

  /// The same loop over the first of `shares` equal shares of the rows, rounded up.
  ChannelLoop first_share(int64_t shares) const {
    ChannelLoop loop = *this;
    loop.size_ = ceil_div(size_ / channels_, shares) * channels_;
    return loop;
  }

 private:
  static constexpr int64_t kWideEnough = 256;
  static constexpr int64_t kVector = 32;
  static constexpr int64_t kMostSums = 2;

  /// Enough to fill whole vectors, and few enough that tables by slot stay in the cache.
  static int64_t rows_as_one(int64_t channels) {
    if (channels >= kWideEnough) return 1;
    const int64_t rows = kVector / std::gcd(channels, kVector);
    return rows * ceil_div(kWideEnough, rows * channels);
  }

  int64_t wide_rows() const { return ceil_div(size_, slots_); }

  Team team_;
  int64_t size_;
  int64_t channels_;
  int64_t slots_;
  Scratch<float> partial_sums_;
};

}  // namespace troupe::cpu
