#pragma once

#include <cstdint>

#include "runtime/core/arithmetic.h"
#include "runtime/core/tensor.h"
#include "runtime/graph/formulas/activation.h"
#include "runtime/graph/ops/window.h"

// What the arguments of kernels are made of. Every pointer is an address on the GPU.
namespace troupe::gpu {

struct Elements {
  void* data = nullptr;
  DType dtype = DType::f32;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// Where a kernel's results go, and the element-wise ops that are applied on the way, in this
/// order. Each op that is absorbed here saves a launch and a pass over the tensor.
struct Sink {
  Elements to;
  const float* bias = nullptr;
  int columns = 1;  ///< The length of the bias.
  Activation activation = Activation::identity;
  const uint32_t* dropout_key = nullptr;
  uint32_t dropout_stream = 0;
  float dropout_rate = 0;
  Elements slope_at;
  Activation slope = Activation::identity;

  bool has_factors() const { return dropout_key != nullptr || slope_at.data != nullptr; }
  bool is_plain() const {
    return bias == nullptr && activation == Activation::identity && !has_factors();
  }
};

struct Images {
  int count = 0;
  int height = 0;
  int width = 0;
  int channels = 0;

  static Images of(const Shape& shape) {
    const auto axis = [&](int index) { return static_cast<int>(shape[index]); };
    return {axis(0), axis(1), axis(2), axis(3)};
  }
  TROUPE_FORMULA int pixels() const { return count * height * width; }
  TROUPE_FORMULA int pixel(int image, int row, int column) const {
    return (image * height + row) * width + column;
  }
  TROUPE_FORMULA bool contains(int row, int column) const {
    return row >= 0 && row < height && column >= 0 && column < width;
  }
};

/// A window, the images that it slides over, and the images that this gives.
struct Sliding {
  Window window;
  Images in;
  Images out;
  int groups = 1;  ///< Of a convolution.
};

struct Interval {
  int first = 0;
  int end = 0;
};

/// Which of a window's `positions` cover the input `coordinate`.
TROUPE_FORMULA Interval covering(const Slide& slide, int coordinate, int positions) {
  const int padded = coordinate + slide.pad_before;
  const int end = padded / slide.stride + 1;
  return {padded < slide.size ? 0 : (padded - slide.size) / slide.stride + 1,
          end < positions ? end : positions};
}

/// Lets `parts` blocks add up their sums in a fixed order, within one launch. Each group of blocks
/// that does so has 2 * parts partial sums for each number that a block holds, and `parts` tickets.
struct Merge {
  static constexpr int kFanIn = 16;

  int parts = 1;
  float* partials = nullptr;
  uint32_t* tickets = nullptr;  ///< Zero between launches.
};

inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockWarps = 8;
inline constexpr int kBlockThreads = kBlockWarps * kWarpThreads;

}  // namespace troupe::gpu
