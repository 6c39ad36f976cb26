#include "runtime/models/expr/state.h"

#include <numeric>

#include "runtime/core/error.h"
#include "runtime/graph/reference/interpreter.h"

namespace troupe {
namespace {

constexpr int64_t kMaxConstantElements = int64_t{1} << 26;

Shape reordered(const Shape& shape, const Order& order) {
  Shape result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

void require_modest(const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    throw InputError("a tensor cannot have the shape {}", to_string(shape));
  if (element_count(shape) > kMaxConstantElements)
    throw InputError("a constant of shape {} is past the limit of 2^26 elements", to_string(shape));
}

Expr expr_with(Shape shape, Storage storage) {
  const Order natural = natural_order(shape.size());
  return Expr(std::make_shared<Expr::State>(
      Expr::State{std::move(shape), natural, std::make_shared<Storage>(std::move(storage))}));
}

/// `order` is of the axes of x; the result is of those of its storage.
Order in_storage(const Expr& x, Order order) {
  for (int& axis : order) axis = x.state().axes[axis];
  return order;
}

template <class Number, class Numbers>
std::vector<Number> in_order(const Expr& x, const Numbers& stored, const Order& order) {
  const Strided view(reordered(x.shape(), order), strides_in(in_storage(x, order)),
                     reordered(x.shape(), inverse_of(x.state().axes)));
  std::vector<Number> numbers(size_of(x));
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = stored[view.is_contiguous() ? i : view.at(i)];
  return numbers;
}

Value value_in(Network& network, const Wanted& wanted) {
  const auto& [x, order, type] = wanted;
  Storage& storage = *x.state().storage;
  Graph& graph = network.graph();
  const Shape shape = reordered(x.shape(), order);
  Order axes = in_storage(x, order);
  if (storage.parameter && !storage.value) {
    Parameter parameter = *storage.parameter;
    parameter.shape = shape;
    parameter.initializer.order = storage.order = axes;
    storage.value = network.parameter(std::move(parameter));
  }
  Value value;
  if (storage.value) {
    const Order places = inverse_of(storage.order);
    for (int& axis : axes) axis = places[axis];
    value = view(graph, *storage.value, strides_in(axes), shape);
  } else {
    value = constant(graph, shape, in_order<float>(x, storage.numbers, order));
  }
  if (type == Wanted::Type::any) return value;
  return cast(graph, value, type == Wanted::Type::f32 ? DType::f32 : network.precision().compute);
}

Expr fold(const std::vector<Wanted>& inputs, const Order& order, const auto& build) {
  Graph graph;
  std::vector<Value> values;
  std::vector<reference::Numbers> numbers;
  for (const Wanted& input : inputs) {
    values.push_back(graph.input({DType::f32, reordered(input.x.shape(), input.order)}, {}));
    numbers.push_back(in_order<double>(input.x, input.x.state().storage->numbers, input.order));
  }
  const Value result = build(graph, values);
  const Shape shape = graph.type(result).shape;
  require_modest(shape);
  graph.output(result, {});
  return transpose(Expr(shape, reference::evaluate(graph, numbers, reference::Rounding::none)[0]),
                   inverse_of(order));
}

}  // namespace

Order natural_order(size_t rank) {
  Order order(rank);
  std::ranges::iota(order, 0);
  return order;
}

Order inverse_of(const Order& order) {
  Order inverse(order.size());
  for (size_t place = 0; place < order.size(); ++place) inverse[order[place]] = place;
  return inverse;
}

Expr::Expr(double number) : Expr({}, {number}) {}

Expr::Expr(Shape shape, std::vector<double> numbers) {
  require_modest(shape);
  if (element_count(shape) != std::ssize(numbers))
    throw InputError("a constant of shape {} cannot have {} numbers", to_string(shape),
                     numbers.size());
  *this = expr_with(std::move(shape), {.numbers = std::move(numbers)});
}

const Shape& Expr::shape() const { return state_->shape; }
int64_t Expr::extent(int axis) const { return shape()[axis_of(*this, axis)]; }

Expr expr_of(Network& network, Value value) {
  const Shape shape = network.shape(value);
  return expr_with(shape,
                   {.network = &network, .value = value, .order = natural_order(shape.size())});
}

Expr parameter_of(Network& network, Parameter parameter) {
  if (std::ranges::any_of(parameter.shape, [](int64_t extent) { return extent < 1; }))
    throw InputError("{} cannot have the shape {}", parameter.name, to_string(parameter.shape));
  parameter.segment = parameter.shape.size() > 1 ? kWeights : kVectors;
  const Shape shape = parameter.shape;
  return expr_with(shape, {.network = &network, .parameter = std::move(parameter)});
}

Value value_of(Network& network, const Expr& x) {
  if (size_of(x) == 0) throw InputError("a tensor of shape {} is empty", to_string(x.shape()));
  return value_in(network, {x, natural_order(rank_of(x))});
}

int axis_of(const Expr& x, int64_t axis) {
  if (axis < -rank_of(x) || axis >= rank_of(x))
    throw InputError("a tensor of shape {} has no axis {}", to_string(x.shape()), axis);
  return axis < 0 ? axis + rank_of(x) : axis;
}

Order order_of(const Expr& x) {
  const Storage& storage = *x.state().storage;
  if (!storage.value) return natural_order(rank_of(x));
  const Order own_axis = inverse_of(x.state().axes);
  Order order = storage.order;
  for (int& axis : order) axis = own_axis[axis];
  return order;
}

std::optional<std::vector<double>> numbers_of(const Expr& x) {
  const Storage& storage = *x.state().storage;
  const Order natural = natural_order(rank_of(x));
  if (is_constant(x)) return in_order<double>(x, storage.numbers, natural);
  if (!storage.parameter || storage.parameter->initializer.values.empty()) return {};
  return in_order<double>(x, storage.parameter->initializer.values.as<const float>(), natural);
}

Expr filled(const Shape& shape, double number) {
  require_modest(shape);
  return {shape, std::vector(element_count(shape), number)};
}

Expr compute(const std::vector<Wanted>& inputs, const Order& order,
             const std::function<Value(Graph&, const std::vector<Value>&)>& build) {
  Network* network = nullptr;
  for (const Wanted& input : inputs) {
    if (size_of(input.x) == 0)
      throw InputError("a tensor of shape {} is empty", to_string(input.x.shape()));
    if (!is_constant(input.x)) network = input.x.state().storage->network;
  }
  if (network == nullptr) return fold(inputs, order, build);
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const Wanted& input : inputs) values.push_back(value_in(*network, input));
  return transpose(expr_of(*network, build(network->graph(), values)), inverse_of(order));
}

Expr transpose(const Expr& x, const std::vector<int>& order) {
  Order axes;
  for (const int axis : order) axes.push_back(axis_of(x, axis));
  if (!std::ranges::is_permutation(axes, natural_order(rank_of(x))))
    throw InputError("transpose must name each axis of {} once", to_string(x.shape()));
  if (std::ranges::is_sorted(axes)) return x;
  return Expr(std::make_shared<Expr::State>(
      Expr::State{reordered(x.shape(), axes), in_storage(x, axes), x.state().storage}));
}

}  // namespace troupe
