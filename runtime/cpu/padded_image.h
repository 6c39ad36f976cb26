#pragma once

#include "runtime/cpu/images.h"
#include "runtime/cpu/simd/routines.h"
#include "runtime/graph/ops/window.h"

namespace troupe::cpu {

/// The layout of an image in scratch, as words, with a convolution's padding around it.
class PaddedImage {
 public:
  PaddedImage(const Images& image, const Window& window, Words words)
      : image_(image),
        words_(words),
        pixel_bytes_(image.channels * number_bytes(words)),
        row_bytes_(round_up(
            (window.columns.pad_before + image.width + window.columns.pad_after) * pixel_bytes_,
            sizeof(float))),
        height_(window.rows.pad_before + image.height + window.rows.pad_after),
        inside_(offset(window.rows.pad_before, window.columns.pad_before)) {}

  /// With room for a vector that starts in the last pixel.
  int64_t words() const { return round_up(height_ * row_bytes_ / 4, kMostLanes) + 2 * kMostLanes; }
  int64_t height() const { return height_; }
  /// In bytes, from the padding's corner.
  int32_t offset(int64_t row, int64_t column) const {
    return static_cast<int32_t>(row * row_bytes_ + column * pixel_bytes_);
  }

  /// Copies image `index` of `images`, a matrix of their rows, into zeros or over an earlier one.
  void fill(const Routines& routines, const Matrix& images, int64_t index, float* to) const {
    routines.pack({images.some_rows(index * image_.height, image_.height),
                   {past_bytes(to, inside_), row_bytes_ / 4},
                   words_,
                   Direction::across});
  }

 private:
  Images image_;
  Words words_;
  int64_t pixel_bytes_;
  int64_t row_bytes_;
  int64_t height_;
  int64_t inside_;
};

}  // namespace troupe::cpu
