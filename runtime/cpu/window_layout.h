#pragma once

#include <cstring>

#include "runtime/cpu/padded_image.h"

namespace troupe::cpu {

/// An image in scratch, laid out so that each window is a few long stretches, called segments. As a
/// rule these are the window's rows. If those are short, the image is copied once for each column
/// of positions, as a strip as wide as the window: then a whole window is one segment.
class WindowLayout {
 public:
  WindowLayout(const Images& x, const Window& window, Words words, int64_t columns)
      : padded_(x, window, words),
        window_(window),
        row_size_(window.columns.size * x.channels),
        row_bytes_(row_size_ * number_bytes(words)),
        strips_(row_bytes_ <= kShortRowBytes ? columns : 0) {}

  int64_t words() const {
    const int64_t strip_words = ceil_div(strips_ * strip_bytes(), sizeof(float));
    return padded_.words() + round_up(strip_words, kMostLanes) + kMostLanes;
  }
  int64_t segments() const { return strips_ > 0 ? 1 : window_.rows.size; }
  int64_t segment_size() const { return row_size_ * window_.rows.size / segments(); }

  /// Where a segment of the first window starts, and how far the next windows lie, in bytes.
  int32_t segment_offset(int64_t segment) const {
    return strips_ > 0 ? padded_.words() * sizeof(float) : padded_.offset(segment, 0);
  }
  int32_t row_step() const {
    return window_.rows.stride * (strips_ > 0 ? row_bytes_ : padded_.offset(1, 0));
  }
  int32_t column_step() const {
    return strips_ > 0 ? strip_bytes() : padded_.offset(0, window_.columns.stride);
  }

  /// As PaddedImage::fill.
  void fill(const Routines& routines, const Matrix& images, int64_t index, float* to) const {
    padded_.fill(routines, images, index, to);
    if (strips_ == 0) return;
    // Copies of one size are quickest. Each row overwrites the excess of the one before.
    if (row_bytes_ <= kShortRowBytes / 2) return copy_strips<kShortRowBytes / 2>(to);
    copy_strips<kShortRowBytes>(to);
  }

 private:
  static constexpr int64_t kShortRowBytes = 48;

  int64_t strip_bytes() const { return padded_.height() * row_bytes_; }

  template <size_t kBytes>
  void copy_strips(float* words) const {
    const auto* image = reinterpret_cast<const std::byte*>(words);
    auto* to = reinterpret_cast<std::byte*>(words + padded_.words());
    const int64_t height = padded_.height();
    const int64_t from_step = padded_.offset(1, 0);
    const int64_t to_step = row_bytes_;
    for (int64_t strip = 0; strip < strips_; ++strip) {
      const std::byte* from = image + padded_.offset(0, strip * window_.columns.stride);
      for (int64_t row = 0; row < height; ++row, to += to_step) {
        std::memcpy(to, from + row * from_step, kBytes);
      }
    }
  }

  PaddedImage padded_;
  Window window_;
  int64_t row_size_;  ///< Of the window.
  int64_t row_bytes_;
  int64_t strips_;
};

}  // namespace troupe::cpu
