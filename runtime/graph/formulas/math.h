#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "runtime/core/bfloat16.h"
#include "runtime/core/portable.h"

// Elementary functions. Doubles and device code use the maths library. Floats on the host use
// polynomials without branches, since a loop that calls the library does not vectorise.
namespace troupe::formula {

template <class T>
#ifdef __CUDA_ARCH__
inline constexpr bool kUsePolynomial = false;
#else
inline constexpr bool kUsePolynomial = std::is_same_v<T, float>;
#endif

/// The polynomial saturates outside [-87, 88]. NaN stays NaN.
template <class T>
TROUPE_FORMULA T exp(T x) {
  if constexpr (kUsePolynomial<T>) {
    x = x < -87.0F ? -87.0F : x;
    x = x > 88.0F ? 88.0F : x;
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    const float shifted = x * 1.44269504F + 0x1.8p23F;
    const float power = shifted - 0x1.8p23F;
    const float r = (x - power * 0.693359375F) + power * 2.12194440e-4F;
    const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
    const float series = 1.0F + r * (1.0F + r * (0.5F + r * (1.0F / 6 + r * tail)));
    return series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127U) << 23U);
  } else {
    return std::exp(x);
  }
}

template <class T>
TROUPE_FORMULA T erf(T x) {
  if constexpr (kUsePolynomial<T>) {
    // Abramowitz and Stegun 7.1.26.
    const float t = 1.0F / (1.0F + 0.3275911F * std::fabs(x));
    const float tail = 1.421413741F + t * (-1.453152027F + t * 1.061405429F);
    const float series = t * (0.254829592F + t * (-0.284496736F + t * tail));
    return std::copysign(1.0F - series * exp(-x * x), x);
  } else {
    return std::erf(x);
  }
}

template <class T>
TROUPE_FORMULA T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

}  // namespace troupe::formula
