// The ops on elements, and over axes.

#include <limits>
#include <utility>

#include "runtime/models/expr/ops.h"

namespace troupe {
namespace {

using F = Function;

Expr on_elements(const Expr& x, Wanted::Type type,
                 const std::function<Value(Graph&, Value)>& build) {
  if (size_of(x) == 0) return x;
  return compute({{x, order_of(x), type}}, order_of(x),
                 [&](Graph& graph, const auto& in) { return build(graph, in[0]); });
}

/// The scores less about their highest. Rounding that down keeps the gradient out of it.
Expr levelled(const Expr& x, int axis) { return widened(x) - map(F::floor, {highest(x, {axis})}); }

}  // namespace

Expr map(Function function, const std::vector<Expr>& inputs) {
  Shape shape;
  for (const Expr& input : inputs) shape = broadcast_shape(shape, input.shape());
  if (element_count(shape) == 0) return filled(shape, 0);
  Order order = natural_order(shape.size());
  int64_t largest = 0;
  std::vector<Wanted> wanted;
  for (const Expr& input : inputs) {
    Shape own = input.shape();
    own.insert(own.begin(), shape.size() - own.size(), 1);
    const Expr& x = wanted.emplace_back(Wanted{reshape(input, own)}).x;
    if (!x.state().storage->value || size_of(x) <= largest) continue;
    largest = size_of(x);
    order = order_of(x);
  }
  for (Wanted& input : wanted) input.order = order;
  return compute(wanted, order,
                 [&](Graph& graph, const auto& in) { return map(graph, function, in); });
}

Expr activate(const Expr& x, Activation kind) {
  return on_elements(x, Wanted::Type::any,
                     [&](Graph& graph, Value in) { return activate(graph, in, kind); });
}

Expr widened(const Expr& x) {
  return on_elements(x, Wanted::Type::f32, [](Graph&, Value in) { return in; });
}

Expr reduce(const Expr& x, Reduction kind, const std::vector<int>& axes) {
  const Order order = order_of(x);
  const Order places = inverse_of(order);
  std::vector<bool> is_reduced(order.size());
  Shape shape = x.shape();
  for (const int axis : axes) {
    is_reduced[places[axis_of(x, axis)]] = true;
    shape[axis_of(x, axis)] = 1;
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (size_of(x) == 0 || (kind == Reduction::place_of_maximum && shape == x.shape()))
    return filled(shape,
                  std::array{0.0, 1.0, kInfinity, -kInfinity, 0.0}.at(std::to_underlying(kind)));
  return compute({{x, order}}, order, [&](Graph& graph, const auto& in) {
    return reduce(graph, in[0], kind, is_reduced);
  });
}

Expr standardized(const Expr& x, const std::vector<int>& axes, double epsilon) {
  const Expr deviation = widened(x) - mean(x, axes);
  return deviation * (1 / sqrt(mean(deviation * deviation, axes) + epsilon));
}

// g++ does not give friends the visibility of their header.
#pragma GCC visibility push(default)
Expr operator+(const Expr& a, const Expr& b) {
  for (const auto& [product, bias] : {std::pair{a, b}, {b, a}}) {
    if (product.state().with_bias && bias.shape() == Shape{product.extent(-1)})
      return product.state().with_bias(bias);
  }
  return map(F::add, {a, b});
}

Expr operator-(const Expr& a, const Expr& b) { return map(F::subtract, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return map(F::multiply, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return map(F::divide, {a, b}); }
Expr operator-(const Expr& x) { return x * -1; }
Expr operator<(const Expr& a, const Expr& b) { return map(F::less, {a, b}); }
#pragma GCC visibility pop

Expr relu(const Expr& x) { return activate(x, Activation::relu); }
Expr sigmoid(const Expr& x) { return activate(x, Activation::sigmoid); }
Expr tanh(const Expr& x) { return activate(x, Activation::tanh); }
Expr gelu(const Expr& x) { return activate(x, Activation::gelu); }
Expr silu(const Expr& x) { return activate(x, Activation::silu); }
Expr exp(const Expr& x) { return map(F::exp, {x}); }
Expr log(const Expr& x) { return map(F::log, {x}); }
Expr sqrt(const Expr& x) { return map(F::sqrt, {x}); }
Expr abs(const Expr& x) { return map(F::abs, {x}); }
Expr maximum(const Expr& a, const Expr& b) { return map(F::maximum, {a, b}); }
Expr minimum(const Expr& a, const Expr& b) { return map(F::minimum, {a, b}); }
Expr clamp(const Expr& x, double least, double most) { return map(F::clamp, {x, least, most}); }
Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  return map(F::select, {condition, a, b});
}

Expr pow(const Expr& x, const Expr& exponent) {
  // The general function does not vectorise, and these are those of norms and of GELU.
  if (is_constant(exponent) && rank_of(exponent) == 0) {
    const double power = numbers_of(exponent)->at(0);
    if (power == 2 || power == 3) return power == 2 ? x * x : x * x * x;
  }
  return map(F::power, {x, exponent});
}

Expr sum(const Expr& x, const std::vector<int>& axes) { return reduce(x, Reduction::sum, axes); }
Expr highest(const Expr& x, const std::vector<int>& axes) {
  return reduce(x, Reduction::maximum, axes);
}

Expr mean(const Expr& x, const std::vector<int>& axes) {
  const Expr total = sum(x, axes);
  return total / (static_cast<double>(size_of(x)) / static_cast<double>(size_of(total)));
}

Expr softmax(const Expr& x, int axis) {
  const Expr weights = exp(levelled(x, axis));
  return weights * (1 / sum(weights, {axis}));
}

Expr log_softmax(const Expr& x, int axis) {
  const Expr scores = levelled(x, axis);
  return scores - log(sum(exp(scores), {axis}));
}

}  // namespace troupe
