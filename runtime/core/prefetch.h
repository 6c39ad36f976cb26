#pragma once

#include <cstddef>

namespace troupe {

/// Starts to bring these bytes into the cache.
[[gnu::always_inline]] inline void prefetch(const void* start, size_t bytes = 1) {
  constexpr size_t kLineBytes = 64;
  const auto* first = static_cast<const char*>(start);
  for (size_t at = 0; at + 1 < bytes; at += kLineBytes) __builtin_prefetch(first + at);
  __builtin_prefetch(first + bytes - 1);
  // Else g++ takes a loop that only prefetches to do nothing, and removes it.
  asm volatile("");
}

}  // namespace troupe
