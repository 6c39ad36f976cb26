#include <algorithm>
#include <numbers>

#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {
namespace {

using F = Function;

/// Builds the expressions of one node's gradient.
struct Algebra {
  Graph& graph;
  size_t rank;

  Value number(float value) const { return constant(graph, Shape(rank, 1), {value}); }
  template <class... Values>
  Value operator()(Function function, Values... inputs) const {
    return map(graph, function, {inputs...});
  }
  Value times(Value x, float factor) const { return (*this)(F::multiply, x, number(factor)); }
};

/// Gradients of the node's own shape. Where the result is flat there is none.
InputGradients slopes(const Algebra& f, Function function, const Node& node, Value dy) {
  const Value a = node.inputs[0];
  const Value b = node.inputs[std::min<size_t>(1, node.inputs.size() - 1)];
  const Value y = node.outputs[0];
  const auto chained = [&](Value slope) { return f(F::multiply, dy, slope); };
  switch (function) {
    case F::identity: return {dy};
    case F::exp: return {chained(y)};
    case F::log: return {f(F::divide, dy, a)};
    case F::sqrt: return {f(F::divide, f.times(dy, 0.5F), y)};
    case F::abs:
      return {chained(f(F::subtract, f(F::less, f.number(0), a), f(F::less, a, f.number(0))))};
    case F::erf:
      return {chained(f.times(f(F::exp, f.times(f(F::multiply, a, a), -1)),
                              2 * std::numbers::inv_sqrtpi_v<float>))};
    case F::sin: return {chained(f(F::cos, a))};
    case F::cos: return {chained(f.times(f(F::sin, a), -1))};
    case F::add: return {dy, dy};
    case F::subtract: return {dy, f.times(dy, -1)};
    case F::multiply: return {chained(b), chained(a)};
    case F::divide: {
      const Value da = f(F::divide, dy, b);
      return {da, f.times(f(F::multiply, da, y), -1)};
    }
    case F::power:
      return {chained(f(F::multiply, b, f(F::power, a, f(F::subtract, b, f.number(1))))),
              chained(f(F::select, y, f(F::multiply, y, f(F::log, a)), f.number(0)))};
    case F::minimum:
    case F::maximum: {
      // A tie is split, as in PyTorch.
      const Value da = chained(f(F::select, f(F::equal, a, b), f.number(0.5F), f(F::equal, a, y)));
      return {da, f(F::subtract, dy, da)};
    }
    case F::select: return {{}, f(F::select, a, dy, f.number(0)), f(F::select, a, f.number(0), dy)};
    case F::clamp: return {chained(f(F::inside, a, b, node.inputs[2]))};
    default: return {};
  }
}

}  // namespace

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& other = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < other.size(); ++axis) {
    int64_t& extent = shape[shape.size() - other.size() + axis];
    if (extent != other[axis] && extent != 1 && other[axis] != 1)
      throw InputError("the shapes {} and {} do not fit each other", to_string(a), to_string(b));
    if (extent == 1) extent = other[axis];
  }
  return shape;
}

Value constant(Graph& graph, const Shape& shape, std::vector<float> numbers) {
  return graph.add(Constant{Buffer::holding(std::move(numbers))}, {}, {DType::f32, shape});
}

Value map(Graph& graph, Function function, std::vector<Value> inputs) {
  Shape shape;
  std::pair<int64_t, bool> largest{0, true};
  for (const Value input : inputs) {
    const TensorType& type = graph.type(input);
    shape = broadcast_shape(shape, type.shape);
    const Node* source = graph.producer(input);
    if (source == nullptr || !std::holds_alternative<Constant>(source->op))
      largest = std::max(largest, {type.size(), type.dtype == DType::f32});
  }
  const TensorType result{largest.second ? DType::f32 : DType::bf16, shape};
  if (function == F::add && graph.type(inputs[0]) == result && graph.type(inputs[1]) == result)
    return add(graph, inputs[0], inputs[1]);
  return graph.add(Map{function}, std::move(inputs), result);
}

InputGradients Map::gradient(Graph& graph, const Node& node, Value dy) const {
  const Shape shape = graph.type(dy).shape;
  InputGradients gradients = slopes({graph, shape.size()}, function, node, dy);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i]) continue;
    const TensorType input = graph.type(node.inputs[i]);
    std::vector<bool> is_repeated(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) is_repeated[axis] = input.shape[axis] == 1;
    gradients[i] =
        cast(graph, reduce(graph, *gradients[i], Reduction::sum, is_repeated), input.dtype);
  }
  return gradients;
}

}  // namespace troupe
