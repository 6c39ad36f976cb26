#pragma once

#include <algorithm>
#include <cstddef>

namespace troupe {

/// A run of consecutive indices.
struct Range {
  size_t first = 0;
  size_t count = 0;

  size_t end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

/// The indices in both; of count 0 if there are none.
inline Range overlap(Range a, Range b) {
  const size_t first = std::max(a.first, b.first);
  return {first, std::max(first, std::min(a.end(), b.end())) - first};
}

/// Part `index` of `whole`, cut into parts of `size`. The last may be shorter.
inline Range part_of(Range whole, size_t index, size_t size) {
  return overlap(whole, {whole.first + index * size, size});
}

}  // namespace troupe
