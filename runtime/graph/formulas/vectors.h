#pragma once

#include "runtime/graph/formulas/math.h"

namespace troupe::formula {

/// 1 / sqrt(squares), but 0 for a vector that has no direction. NaN stays NaN.
template <class T>
TROUPE_FORMULA T inverse_length(T squares) {
  return squares < T(1e-24) ? T(0) : 1 / std::sqrt(squares);
}

/// An element of the gradient of x / |x|, where `along` is the dot product of x and dy.
template <class T>
TROUPE_FORMULA T unit_slope(T dy, T x, T along, T inverse_length) {
  return (dy - (x * inverse_length) * (along * inverse_length)) * inverse_length;
}

/// The sum of the products of all pairs of some numbers.
template <class T>
TROUPE_FORMULA T pair_products(T sum, T squares) {
  return (sum * sum - squares) / 2;
}

}  // namespace troupe::formula
