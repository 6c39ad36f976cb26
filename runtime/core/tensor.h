#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/bfloat16.h"
#include "runtime/core/buffer.h"

namespace troupe {

enum class DType : uint8_t { f32, bf16, i32, u8 };

size_t size_of(DType dtype);
std::string_view to_string(DType dtype);

/// Calls `body` with a zero of the C++ type of `dtype`, which is f32 or bf16.
template <class Body>
decltype(auto) with_float_type(DType dtype, Body&& body) {
  return dtype == DType::bf16 ? body(BFloat16{}) : body(float{});
}

/// Row-major. Images are [batch, height, width, channels].
using Shape = std::vector<int64_t>;

/// Throws InputError if the count would overflow.
int64_t element_count(const Shape& shape);
/// As "[64, 28, 28, 1]".
std::string to_string(const Shape& shape);

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  int64_t size() const { return element_count(shape); }
  size_t bytes() const { return size() * size_of(dtype); }
  /// The tensor as a matrix whose columns are its last axis.
  int64_t columns() const { return shape.back(); }
  int64_t rows() const { return size() / columns(); }

  bool operator==(const TensorType&) const = default;
};

struct Tensor {
  TensorType type;
  Buffer buffer;
};

/// A flat run of numbers, for work that takes no notice of shapes.
struct Array {
  DType dtype = DType::f32;
  Buffer buffer;

  size_t size() const { return buffer.size() / size_of(dtype); }
  Array slice(size_t first, size_t count) const {
    return {dtype, buffer.slice(first * size_of(dtype), count * size_of(dtype))};
  }
};

}  // namespace troupe
