#pragma once

#include "runtime/graph/formulas/math.h"

namespace troupe {

/// What Map computes, of one, two or three numbers. A comparison gives 1 or 0.
enum class Function : uint8_t {
  identity,
  exp,
  log,
  sqrt,
  abs,
  floor,
  round,
  erf,
  sin,
  cos,
  add,
  subtract,
  multiply,
  divide,
  power,
  minimum,
  maximum,
  less,
  equal,
  select,  ///< b if a is not 0, and else c.
  clamp,   ///< a, kept between b and c.
  inside,  ///< Whether a lies strictly between b and c.
};

inline constexpr int kFunctionCount = static_cast<int>(Function::inside) + 1;

namespace formula {

/// NaN stays NaN, so that a broken batch is noticed.
template <class T>
TROUPE_FORMULA T apply(Function function, T a, T b, T c) {
  switch (function) {
    case Function::identity: break;
    // Squaring reaches 0 and infinity, where the polynomial alone saturates.
    case Function::exp: return exp(a / 2) * exp(a / 2);
    case Function::log: return std::log(a);
    case Function::sqrt: return std::sqrt(a);
    case Function::abs: return std::fabs(a);
    case Function::floor: return std::floor(a);
    case Function::round: return std::nearbyint(a);
    // Near 0 the series keeps the relative error small.
    case Function::erf:
      return kUsePolynomial<T> && a * a < T(0.01)
                 ? T(1.128379167) * a * (1 + a * a * (a * a / 10 - T(1) / 3))
                 : erf(a);
    case Function::sin: return std::sin(a);
    case Function::cos: return std::cos(a);
    case Function::add: return a + b;
    case Function::subtract: return a - b;
    case Function::multiply: return a * b;
    case Function::divide: return a / b;
    case Function::power: return std::pow(a, b);
    case Function::minimum: return b < a || std::isnan(b) ? b : a;
    case Function::maximum: return b > a || std::isnan(b) ? b : a;
    case Function::less: return a < b ? 1 : 0;
    case Function::equal: return a == b ? 1 : 0;
    case Function::select: return a != 0 ? b : c;
    case Function::clamp: return (a < b ? b : a) > c ? c : (a < b ? b : a);
    case Function::inside: return a > b && a < c ? 1 : 0;
  }
  return a;
}

}  // namespace formula

/// What Reduce makes of many numbers.
enum class Reduction : uint8_t { sum, product, minimum, maximum, place_of_maximum };

namespace formula {

/// A reduction goes on from `so_far` with `next`. The first maximum keeps its place.
template <class T>
TROUPE_FORMULA T fold(Reduction kind, T so_far, T next) {
  if (kind == Reduction::sum) return so_far + next;
  if (kind == Reduction::product) return so_far * next;
  return apply(kind == Reduction::minimum ? Function::minimum : Function::maximum, so_far, next,
               next);
}

/// Reduces at(0) to at(count - 1), in that order.
template <class T, class At>
TROUPE_FORMULA T reduce(Reduction kind, int64_t count, At at) {
  T result = at(0);
  int64_t place = 0;
  for (int64_t i = 1; i < count; ++i) {
    const T next = at(i);
    if (next > result || (std::isnan(next) && !std::isnan(result))) place = i;
    result = fold(kind, result, next);
  }
  return kind == Reduction::place_of_maximum ? T(place) : result;
}

/// The row that `index` names among `count`, from the end if it is negative; -1 if there is none.
template <class T>
TROUPE_FORMULA int64_t row_named(T index, int64_t count) {
  if (!(index >= T(-count) && index < T(count))) return -1;
  return static_cast<int64_t>(index) + (index <= -1 ? count : 0);
}

}  // namespace formula
}  // namespace troupe
