#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

// Loops over a row of a few dozen numbers. Left to itself, the compiler vectorises for long rows,
// and a short one runs in the scalar tail.
namespace troupe::cpu {

inline constexpr size_t kBlockLanes = 16;

/// Covers `count` numbers by calls of block(first, length), whose length is a constant.
template <class Block>
[[gnu::always_inline]] inline void for_each_block(size_t count, Block block) {
  constexpr size_t kHalf = kBlockLanes / 2;
  size_t first = 0;
  for (; first + kBlockLanes <= count; first += kBlockLanes)
    block(first, std::integral_constant<size_t, kBlockLanes>());
  if (first == count) return;
  if ((count & kHalf) != 0) block(first, std::integral_constant<size_t, kHalf>());
  for (size_t left = count % kHalf; left > 0; --left)
    block(count - left, std::integral_constant<size_t, 1>());
}

/// Calls element(i) for each i below `count`. No call may depend on another.
template <class Element>
[[gnu::always_inline]] inline void for_each_of(size_t count, Element element) {
  for_each_block(count, [=]<class Length>(size_t first, Length) {
#pragma omp simd
    for (size_t i = 0; i < Length::value; ++i) element(first + i);
  });
}

/// The sum of term(i) for each i below `count`, in an order that is the same on every instruction
/// set.
template <class Term>
[[gnu::always_inline]] inline auto sum_of(size_t count, Term term) {
  using Number = decltype(term(size_t{0}));
  std::array<Number, kBlockLanes> sums{};
  size_t first = 0;
  for (; first + kBlockLanes <= count; first += kBlockLanes) {
#pragma omp simd
    for (size_t i = 0; i < kBlockLanes; ++i) sums[i] += term(first + i);
  }
  std::array<Number, kBlockLanes / 2> half;
#pragma omp simd
  for (size_t i = 0; i < half.size(); ++i) half[i] = sums[i] + sums[i + half.size()];
  if (first + half.size() <= count) {
#pragma omp simd
    for (size_t i = 0; i < half.size(); ++i) half[i] += term(first + i);
  }
  Number total{};
  for (size_t left = count % half.size(); left > 0; --left) total += term(count - left);
  for (size_t i = 0; i < half.size() / 2; ++i) half[i] += half[i + half.size() / 2];
  return total + ((half[0] + half[2]) + (half[1] + half[3]));
}

template <class T>
[[gnu::always_inline]] inline float dot(const T* a, const T* b, size_t count) {
  return sum_of(count, [=](size_t i) { return float(a[i]) * float(b[i]); });
}

}  // namespace troupe::cpu
