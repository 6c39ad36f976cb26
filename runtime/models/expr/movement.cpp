// The ops that only move elements.

#include "runtime/core/error.h"
#include "runtime/models/expr/ops.h"

namespace troupe {
namespace {

/// Strides and a shape that are given by the axes of a tensor, for a value with those in `order`.
std::pair<Strides, Shape> in_order(const Strides& strides, const Shape& shape, const Order& order) {
  std::pair<Strides, Shape> result;
  for (const int axis : order) {
    result.first.push_back(
        {static_cast<int>(result.first.size()), strides[axis].start, strides[axis].step});
    result.second.push_back(shape[axis]);
  }
  return result;
}

Expr view(const Expr& x, const Strides& strides, const Shape& shape) {
  if (element_count(shape) == 0) return filled(shape, 0);
  if (shape == x.shape() && strides == plain_strides(shape.size())) return x;
  const Order order = order_of(x);
  const auto stored = in_order(strides, shape, order);
  return compute({{x, order}}, order, [&](Graph& graph, const auto& in) {
    return view(graph, in[0], stored.first, stored.second);
  });
}

Expr place(const std::vector<Expr>& parts, const std::vector<Strides>& places, const Shape& shape) {
  const Order order =
      order_of(std::ranges::max(parts, {}, [](const Expr& part) { return size_of(part); }));
  std::vector<Wanted> inputs;
  std::vector<Strides> stored;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (size_of(parts[i]) == 0) continue;
    inputs.push_back({parts[i], order});
    stored.push_back(in_order(places[i], shape, order).first);
  }
  if (inputs.empty()) return filled(shape, 0);
  return compute(inputs, order, [&](Graph& graph, const auto& in) {
    return place(graph, in, stored, in_order(places[0], shape, order).second);
  });
}

Order long_axes(const Shape& shape) {
  Order axes = natural_order(shape.size());
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes;
}

/// The order in which `shape` lies as x does now, if they differ only by axes of extent 1.
std::optional<Order> order_as(const Expr& x, const Shape& shape) {
  const Order from = long_axes(x.shape());
  const Order to = long_axes(shape);
  if (!std::ranges::equal(from, to, [&](int a, int b) { return x.shape()[a] == shape[b]; }))
    return {};
  Order order = natural_order(shape.size());
  auto next = to.begin();
  for (const int axis : order_of(x)) {
    if (x.shape()[axis] != 1) order[*next++] = to[std::ranges::find(from, axis) - from.begin()];
  }
  return order;
}

}  // namespace

Expr reshape(const Expr& x, Shape shape) {
  const Shape asked = shape;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = size_of(x) / std::max<int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != size_of(x) ||
      std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    throw InputError("reshape cannot turn {} into {}", to_string(x.shape()), to_string(asked));
  if (shape == x.shape()) return x;
  if (is_constant(x)) return {shape, *numbers_of(x)};
  const std::optional<Order> kept = order_as(x, shape);
  const Order order = kept.value_or(natural_order(shape.size()));
  return compute({{x, kept ? order_of(x) : natural_order(rank_of(x))}}, order,
                 [&](Graph& graph, const auto& in) {
                   return reshape(graph, in[0],
                                  in_order(plain_strides(shape.size()), shape, order).second);
                 });
}

Expr flatten(const Expr& x) { return reshape(x, {x.extent(0), -1}); }

Expr slice(const Expr& x, int axis, int64_t first, int64_t count, int64_t step) {
  axis = axis_of(x, axis);
  Shape shape = x.shape();
  const auto is_inside = [&](double place) { return place >= 0 && place < shape[axis]; };
  if (count < 0 || step == 0 ||
      (count > 0 && !(is_inside(first) && is_inside(first + (count - 1.0) * step))))
    throw InputError("{} places from {} on do not lie in axis {} of {}", count, first, axis,
                     to_string(shape));
  Strides strides = plain_strides(shape.size());
  strides[axis] = {axis, first, count > 1 ? step : 1};
  shape[axis] = count;
  return view(x, strides, shape);
}

Expr broadcast_to(const Expr& x, const Shape& shape) {
  if (broadcast_shape(x.shape(), shape) != shape ||
      std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    throw InputError("{} cannot be broadcast to {}", to_string(x.shape()), to_string(shape));
  Shape own = x.shape();
  own.insert(own.begin(), shape.size() - own.size(), 1);
  Strides strides = plain_strides(shape.size());
  for (Stride& stride : strides) stride.step = own[stride.axis] == shape[stride.axis] ? 1 : 0;
  return view(reshape(x, own), strides, shape);
}

Expr concat(const std::vector<Expr>& parts, int axis) {
  if (parts.empty()) throw InputError("concat needs at least one tensor");
  axis = axis_of(parts[0], axis);
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  std::vector<Strides> places;
  for (const Expr& part : parts) {
    Shape expected = shape;
    if (part.shape().size() == shape.size()) expected[axis] = part.shape()[axis];
    if (part.shape() != expected)
      throw InputError("concat cannot join {} and {} along axis {}", to_string(parts[0].shape()),
                       to_string(part.shape()), axis);
    places.emplace_back(plain_strides(shape.size()))[axis].start = shape[axis];
    shape[axis] += expected[axis];
  }
  return place(parts, places, shape);
}

Expr spread(const Expr& x, int axis, int64_t before, int64_t after, int64_t step) {
  constexpr int64_t kMost = int64_t{1} << 31;
  if (std::min({before, after, step - 1}) < 0 || std::max({before, after, step}) >= kMost)
    throw InputError("cannot pad {} by {} and {}, with a step of {}", to_string(x.shape()), before,
                     after, step);
  Shape shape = x.shape();
  Strides strides = plain_strides(shape.size());
  strides[axis] = {axis, before, step};
  shape[axis] = before + (shape[axis] - 1) * step + 1 + after;
  return shape == x.shape() ? x : place({x}, {strides}, shape);
}

Expr take(const Expr& x, const Expr& indices, int axis) {
  axis = axis_of(x, axis);
  const int64_t extent = x.shape()[axis];
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  if (element_count(shape) == 0) return filled(shape, 0);
  if (is_constant(indices)) {
    const std::vector<double> numbers = *numbers_of(indices);
    for (const double index : numbers) {
      if (formula::row_named(index, extent) < 0)
        throw InputError("the index {} does not lie in axis {} of {}", index, axis,
                         to_string(x.shape()));
    }
    if (numbers.size() == 1)
      return reshape(slice(x, axis, formula::row_named(numbers[0], extent), 1), shape);
  }
  if (extent > int64_t{1} << 24)
    throw InputError("take is limited to 2^24 rows, and {} has more", to_string(x.shape()));
  const Order order = order_of(x);
  const Expr rows = compute({{x, order}, {reshape(indices, {-1}), {0}, Wanted::Type::f32}}, order,
                            [&](Graph& graph, const auto& in) {
                              return take(graph, in[0], in[1], inverse_of(order)[axis]);
                            });
  return reshape(rows, shape);
}

}  // namespace troupe
