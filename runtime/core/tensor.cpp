#include "runtime/core/tensor.h"

#include <fmt/format.h>

#include <array>

#include "runtime/core/error.h"

namespace troupe {
namespace {

struct DTypeFacts {
  std::string_view name;
  size_t bytes;
};

constexpr std::array<DTypeFacts, 4> kDTypes{{{"f32", 4}, {"bf16", 2}, {"i32", 4}, {"u8", 1}}};

/// Leaves room to multiply by an element's size.
constexpr int64_t kMaxElements = int64_t{1} << 56;

}  // namespace

size_t size_of(DType dtype) { return kDTypes.at(static_cast<size_t>(dtype)).bytes; }

std::string_view to_string(DType dtype) { return kDTypes.at(static_cast<size_t>(dtype)).name; }

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count) || count > kMaxElements) {
      throw InputError("a tensor of shape {} is too large", to_string(shape));
    }
  }
  return count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace troupe
