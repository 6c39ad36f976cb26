#pragma once

#include "runtime/graph/formulas/functions.h"
#include "runtime/graph/strided.h"
#include "runtime/graph/value.h"

// The general ops, from which models build whatever has no op of its own.
namespace troupe {

/// () -> f32 numbers
struct Constant {
  Buffer numbers;
};

/// (a, maybe b and c) -> the function of each element. All have one rank, and an extent of 1 is
/// repeated. Each may be f32 or bf16.
struct Map {
  Function function = Function::identity;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (x) -> f32 y, in which `axes` neighbouring axes have extent 1
struct Reduce {
  Reduction kind = Reduction::sum;
  int first_axis = 0;
  int axes = 1;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (x) -> a copy that is transposed, sliced or repeated
struct View {
  Strides strides;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (any number of parts) -> zeros, with each part where its strides say. Those keep the order of
/// axes, and do not overlap.
struct Place {
  std::vector<Strides> parts;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (x, f32 indices [N]) -> x with the N slices along `axis` that formula::row_named picks, and NaN
/// for an index that picks none
struct Take {
  int axis = 0;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy, indices) -> dx
struct TakeGrad {
  int axis = 0;
};

/// Throws InputError if the shapes, of any ranks, do not broadcast as in NumPy.
Shape broadcast_shape(const Shape& a, const Shape& b);

Value constant(Graph& graph, const Shape& shape, std::vector<float> numbers);
/// The result is bf16 unless one of the largest inputs that are not constants is f32.
Value map(Graph& graph, Function function, std::vector<Value> inputs);
/// Over any axes, which keep an extent of 1.
Value reduce(Graph& graph, Value x, Reduction kind, const std::vector<bool>& axes);
Value view(Graph& graph, Value x, const Strides& strides, const Shape& shape);
Value place(Graph& graph, std::vector<Value> parts, std::vector<Strides> places,
            const Shape& shape);
Value take(Graph& graph, Value x, Value indices, int axis);

}  // namespace troupe
