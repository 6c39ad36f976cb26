#pragma once

#include <type_traits>

#include "runtime/graph/formulas/math.h"

namespace troupe {

enum class Activation : uint8_t { identity, relu, leaky_relu, elu, sigmoid, tanh, gelu, silu };

/// Never decreasing. The slope of such an activation follows from its output.
TROUPE_FORMULA constexpr bool is_monotonic(Activation kind) {
  return kind != Activation::gelu && kind != Activation::silu;
}

/// Calls `body` with `kind` as a std::integral_constant, so that the loop inside has no switch.
template <class Body>
decltype(auto) with_activation(Activation kind, Body&& body) {
  using A = Activation;
  switch (kind) {
    case A::identity: break;
    case A::relu: return body(std::integral_constant<A, A::relu>{});
    case A::leaky_relu: return body(std::integral_constant<A, A::leaky_relu>{});
    case A::elu: return body(std::integral_constant<A, A::elu>{});
    case A::sigmoid: return body(std::integral_constant<A, A::sigmoid>{});
    case A::tanh: return body(std::integral_constant<A, A::tanh>{});
    case A::gelu: return body(std::integral_constant<A, A::gelu>{});
    case A::silu: return body(std::integral_constant<A, A::silu>{});
  }
  return body(std::integral_constant<A, A::identity>{});
}

namespace formula {

inline constexpr double kLeak = 0.01;

template <class T>
TROUPE_FORMULA T normal_cdf(T x) {
  return (1 + erf(x * T(0.7071067811865476))) / 2;
}

/// NaN stays NaN, so that a broken batch is noticed.
template <class T>
TROUPE_FORMULA T activate(Activation kind, T x) {
  switch (kind) {
    case Activation::identity: break;
    case Activation::relu: return x < 0 ? T(0) : x;
    case Activation::leaky_relu: return x < 0 ? T(kLeak) * x : x;
    case Activation::elu: return x < 0 ? exp(x) - 1 : x;
    case Activation::sigmoid: return sigmoid(x);
    case Activation::tanh: return 2 * sigmoid(2 * x) - 1;
    case Activation::gelu: return x * normal_cdf(x);
    case Activation::silu: return x * sigmoid(x);
  }
  return x;
}

/// The derivative. `at` is the output of a monotonic activation, and the input of any other.
template <class T>
TROUPE_FORMULA T slope(Activation kind, T at) {
  switch (kind) {
    case Activation::identity: break;
    case Activation::relu: return at > 0 ? T(1) : T(0);
    case Activation::leaky_relu: return at > 0 ? T(1) : T(kLeak);
    case Activation::elu: return at > 0 ? T(1) : at + 1;
    case Activation::sigmoid: return at * (1 - at);
    case Activation::tanh: return 1 - at * at;
    case Activation::gelu: return normal_cdf(at) + at * exp(-at * at / 2) * T(0.3989422804014327);
    case Activation::silu: return sigmoid(at) * (1 + at * (1 - sigmoid(at)));
  }
  return 1;
}

}  // namespace formula
}  // namespace troupe
