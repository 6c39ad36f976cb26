#pragma once

#include <algorithm>
#include <vector>

namespace troupe {

/// Casts each element explicitly, since no wider float converts to _Float16 implicitly.
template <class T>
std::vector<T> convert_elements(const auto& elements) {
  std::vector<T> converted(elements.size());
  std::ranges::transform(elements, converted.begin(), [](auto x) { return static_cast<T>(x); });
  return converted;
}

}  // namespace troupe
