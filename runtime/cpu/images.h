#pragma once

#include "runtime/core/tensor.h"

namespace troupe::cpu {

/// The sizes of a batch of images, by name.
struct Images {
  int64_t count = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  static Images of(const TensorType& type) {
    return {type.shape[0], type.shape[1], type.shape[2], type.shape[3]};
  }

  int64_t pixels() const { return height * width; }
  int64_t row_size() const { return width * channels; }
  int64_t image_size() const { return height * row_size(); }
  /// Where a pixel starts within its image.
  int64_t offset(int64_t row, int64_t column) const { return (row * width + column) * channels; }
};

}  // namespace troupe::cpu
