#pragma once

#include <troupe/net.h>

#include <functional>

#include "runtime/models/network.h"

// What an Expr is made of. A transposition only renames axes, a parameter takes the order of axes
// that its first use wants, and ops on constants are computed at once. So a model that was written
// for another layout, or that computes its own shapes, leaves no trace of that in the graph.
namespace troupe {

/// Lists a tensor's axes, from the outermost in memory to the innermost.
using Order = std::vector<int>;

Order natural_order(size_t rank);
Order inverse_of(const Order& order);

/// A constant, a parameter that has yet to be used, or a value of the graph.
struct Storage {
  Network* network = nullptr;  ///< Null for a constant.
  std::vector<double> numbers;
  std::optional<Parameter> parameter;
  std::optional<Value> value;
  Order order;  ///< Of the value's axes.
};

struct Expr::State {
  Shape shape;
  Order axes;  ///< The storage's axis behind each.
  std::shared_ptr<Storage> storage;
  /// Of a product: gives it again, with a vector added in the same pass.
  std::function<Expr(const Expr& bias)> with_bias;
};

Expr expr_of(Network& network, Value value);
Expr parameter_of(Network& network, Parameter parameter);
/// In the natural order, as f32 or bf16.
Value value_of(Network& network, const Expr& x);

inline int rank_of(const Expr& x) { return static_cast<int>(x.shape().size()); }
inline int64_t size_of(const Expr& x) { return element_count(x.shape()); }
inline bool is_constant(const Expr& x) { return x.state().storage->network == nullptr; }
/// Counted from 0. Throws InputError if x has no such axis.
int axis_of(const Expr& x, int64_t axis);
/// The order in which x can be had without a copy.
Order order_of(const Expr& x);
/// Those of a constant, or the given first values of a parameter.
std::optional<std::vector<double>> numbers_of(const Expr& x);
/// Throws InputError if a constant of this shape would be too large.
Expr filled(const Shape& shape, double number);

/// An op's input, and how the op wants it.
struct Wanted {
  enum class Type : uint8_t { any, f32, compute };

  Expr x;
  Order order;
  Type type = Type::any;
};

/// Adds an op to the inputs' graph, or computes it if they are all constants. `build` returns the
/// result with its axes in `order`.
Expr compute(const std::vector<Wanted>& inputs, const Order& order,
             const std::function<Value(Graph&, const std::vector<Value>&)>& build);

}  // namespace troupe
