#include "tests/graph/op_cases.h"

#include <array>
#include <cmath>

#include "runtime/graph/gradient.h"

namespace troupe::testing {

int RandomGraph::channels() {
  constexpr std::array kCommon{1, 3, 8, 16, 20, 32, 50, 64, 80};
  return between(0, 1) == 0 ? between(1, 7) : kCommon.at(between(0, kCommon.size() - 1));
}

Value RandomGraph::given(const TensorType& type, reference::Numbers numbers) {
  inputs.push_back(std::move(numbers));
  return graph.input(type, {static_cast<int>(inputs.size()) - 1});
}

Value RandomGraph::integers(const TensorType& type, int low, int high) {
  reference::Numbers numbers(type.size());
  for (double& number : numbers) number = between(low, high);
  return given(type, std::move(numbers));
}

Value RandomGraph::constant(const TensorType& type) {
  if (draw_ == Draw::whole) return integers(type, -1, 1);
  reference::Numbers numbers(type.size());
  for (double& number : numbers) number = std::normal_distribution()(random_);
  return given(type, std::move(numbers));
}

Value RandomGraph::variable(const Shape& shape, DType type) {
  return variables.emplace_back(constant({type, shape}));
}

void RandomGraph::output_with_gradients(Value y) {
  graph.output(y, {0});
  const Value dy = constant(TensorType(graph.type(y)));
  int slot = 0;
  for (const Value gradient : gradients(graph, y, dy, variables)) graph.output(gradient, {++slot});
}

namespace {

Slide any_slide(RandomGraph& g) {
  const int size = g.between(1, 5);
  return {size, g.between(0, 1) == 0 ? 1 : g.between(1, 3), g.between(0, size - 1),
          g.between(0, size - 1)};
}

Window any_window(RandomGraph& g) { return {any_slide(g), any_slide(g)}; }

Value any_images(RandomGraph& g, int least_side = 5) {
  const auto side = [&] { return least_side + g.between(0, 6); };
  return g.variable({g.between(1, 3), side(), side(), g.channels()});
}

Value any_matrix(RandomGraph& g) { return g.variable({g.between(1, 40), g.channels()}); }

std::optional<Value> any_bias(RandomGraph& g, int64_t size) {
  if (g.between(0, 3) == 0) return {};
  return g.variable({size}, DType::f32);
}

Value any_conv(RandomGraph& g, Value x) {
  const Window window = any_window(g);
  const int filters = g.channels();
  const Value weights =
      g.variable({window.rows.size, window.columns.size, g.graph.type(x).columns(), filters});
  return conv(g.graph, x, weights, any_bias(g, filters), window);
}

Value any_matmul(RandomGraph& g) {
  const MatMul op{g.between(0, 1) == 1, g.between(0, 1) == 1};
  const int64_t m = g.between(1, 70);
  const int64_t k = g.between(1, 150);
  const int64_t n = g.channels();
  const Value a = g.variable(op.transpose_a ? Shape{k, m} : Shape{m, k});
  const Value b = g.variable(op.transpose_b ? Shape{n, k} : Shape{k, n});
  return matmul(g.graph, a, b, any_bias(g, n), op);
}

Value conv_relu_pool(RandomGraph& g) {
  const Value y = activate(g.graph, any_conv(g, any_images(g, 11)), Activation::relu);
  const auto tile = [&] {
    const int size = g.between(0, 2) > 0 ? 2 : g.between(1, 3);
    return Slide{size, size};
  };
  return max_pool(g.graph, y, {tile(), tile()});
}

Value any_batch_norm(RandomGraph& g) {
  const Value x =
      g.between(0, 1) == 0 ? any_images(g) : g.variable({g.between(4, 40), g.channels()});
  const Shape channels{g.graph.type(x).columns()};
  const Value scale = g.variable(channels, DType::f32);
  return batch_norm(g.graph, x, scale, g.variable(channels, DType::f32)).y;
}

/// Only the bound 0 is ever reached, since bf16 rounds values near any other bound onto it.
Value build_clamped_batch_norm(RandomGraph& g) {
  const Value y = any_batch_norm(g);
  const Shape scalar(g.graph.type(y).shape.size(), 1);
  const Value minimum = constant(g.graph, scalar, {-100});
  return map(g.graph, Function::clamp, {y, minimum, constant(g.graph, scalar, {0})});
}

/// Takes its statistics from a batch norm, which checks those too.
Value any_normalize(RandomGraph& g) {
  const TensorType type{g.dtype, {g.between(2, 4), g.between(2, 9), g.between(2, 9), g.channels()}};
  const Value scale = g.constant({DType::f32, {type.columns()}});
  const Value shift = g.constant({DType::f32, {type.columns()}});
  const Normalized batch = batch_norm(g.graph, g.constant(type), scale, shift);
  return normalize(g.graph, g.constant(type), scale, shift, batch.mean, batch.variance);
}

Value any_loss(RandomGraph& g, LossKind kind) {
  const Value scores = any_matrix(g);
  const Shape shape = g.graph.type(scores).shape;
  const int highest = kind == LossKind::cross_entropy ? static_cast<int>(shape[1]) - 1 : 1;
  return loss(g.graph, scores, g.integers(target_type(kind, shape), 0, highest), kind);
}

Value product_loss(RandomGraph& g) {
  const int64_t samples = g.between(1, 3) == 1 ? g.between(97, 130) : g.between(1, 30);
  const int classes = g.between(1, 3) == 1 ? g.between(65, 140) : g.between(2, 40);
  const int64_t width = g.channels();
  // Scores of a usual size, which bf16 can hold to a few percent.
  const Value a = cast(g.graph, g.variable({samples, width}), g.dtype, 1 / std::sqrt(float(width)));
  const Value b = g.variable({classes, width});
  const Value scores =
      matmul(g.graph, a, b, g.constant({DType::f32, {classes}}), {.transpose_b = true});
  return loss(g.graph, scores, g.integers({DType::i32, {samples}}, 0, classes - 1),
              LossKind::cross_entropy);
}

Value any_dropout(RandomGraph& g) {
  const Value x = any_images(g);
  const Value key = g.integers({DType::i32, {2}}, -2'000'000'000, 2'000'000'000);
  return dropout(g.graph, x, key, {0.1F * g.between(1, 8), static_cast<uint32_t>(g.between(0, 9))});
}

Value any_gather(RandomGraph& g) {
  const Shape shape{7, g.between(1, 30), g.between(1, 30), g.between(1, 3)};
  const Value images = g.between(0, 1) == 0 ? g.integers({DType::u8, shape}, 0, 255)
                                            : g.constant({DType::f32, shape});
  const int64_t count = g.between(1, 9);
  reference::Numbers picks;
  for (int i = 0; i < count; ++i) {
    for (const int word : {g.between(0, 6), g.between(-3, 3), g.between(-3, 3), g.between(0, 1)}) {
      picks.push_back(word);
    }
  }
  return gather_images(g.graph, images, g.given({DType::i32, {count, kPickWords}}, picks), 0.25F,
                       g.dtype);
}

Value any_sum_squares(RandomGraph& g) {
  const Value small = g.constant({DType::f32, {g.between(1, 9)}});
  return sum_squares(g.graph, {small, g.constant({g.dtype, {g.between(1, 300), g.channels()}})});
}

Value residual(RandomGraph& g) {
  const Value x = any_matrix(g);
  const Value flat = reshape(g.graph, x, {g.graph.type(x).size()});
  return add(g.graph, flat, activate(g.graph, flat, Activation::tanh));
}

Value any_batch_matmul(RandomGraph& g) {
  const BatchMatMul op{g.between(0, 1) == 1, g.between(0, 1) == 1};
  const int64_t n = g.between(1, 9);
  const int64_t m = g.between(0, 1) == 0 ? g.between(1, 5) : g.between(8, 30);
  const int64_t k = g.channels();
  const int64_t l = g.channels();
  const Value a = g.variable(op.transpose_a ? Shape{n, k, m} : Shape{n, m, k});
  return batch_matmul(g.graph, a, g.variable(op.transpose_b ? Shape{n, l, k} : Shape{n, k, l}), op);
}

Value any_pair_dots(RandomGraph& g) {
  const PairDots op{g.between(2, 6), g.channels()};
  return pair_dots(g.graph, g.variable({g.between(1, 20), op.count * op.width + g.between(0, 40)}),
                   op);
}

Value any_unit_rows(RandomGraph& g) {
  return unit_rows(g.graph, g.variable({g.between(1, 40), 2 + g.channels()}), 2.5F);
}

Value any_cast(RandomGraph& g) {
  return cast(g.graph, any_matrix(g), g.between(0, 1) == 0 ? DType::f32 : DType::bf16, 1.5F);
}

Value grouped_conv(RandomGraph& g) {
  const int groups = g.between(0, 1) == 0 ? g.between(2, 4) : 8 * g.between(1, 5);
  const int seen = groups > 4 ? 1 : g.between(1, 9);
  const int filters = groups * (groups > 4 ? 1 : g.between(1, 9));
  const Value x = g.variable({g.between(1, 3), g.between(5, 12), g.between(5, 12), groups * seen});
  const Window window = any_window(g);
  const Value weights = g.variable({window.rows.size, window.columns.size, seen, filters});
  return conv(g.graph, x, weights, any_bias(g, filters), window);
}

Shape any_shape(RandomGraph& g) {
  return {g.between(1, 4), g.between(1, 6), g.between(1, 9), g.channels()};
}

/// Inputs are broadcast, and kept clear of the poles of those functions that have any.
Value any_map(RandomGraph& g, Function function) {
  const Shape shape = any_shape(g);
  const bool needs_positive = function == Function::log || function == Function::sqrt ||
                              function == Function::divide || function == Function::power;
  const auto number = [&](float value) { return constant(g.graph, {1, 1, 1, 1}, {value}); };
  const auto input = [&] {
    Shape own = shape;
    for (int64_t& extent : own) extent = g.between(0, 3) == 0 ? 1 : extent;
    const Value x = g.variable(own);
    if (!needs_positive) return x;
    return map(g.graph, Function::add, {activate(g.graph, x, Activation::sigmoid), number(0.5F)});
  };
  if (function == Function::clamp)
    return map(g.graph, function, {input(), number(-0.5F), number(0.75F)});
  std::vector<Value> inputs;
  if (function == Function::select) inputs.push_back(g.integers({DType::f32, shape}, 0, 1));
  inputs.push_back(input());
  if (function >= Function::add) inputs.push_back(input());
  return map(g.graph, function, inputs);
}

Value any_reduce(RandomGraph& g, Reduction kind) {
  const TensorType type{g.dtype, any_shape(g)};
  std::vector<bool> axes(4);
  axes[g.between(0, 3)] = true;
  if (kind == Reduction::product || kind == Reduction::place_of_maximum)
    return reduce(g.graph, g.constant(type), kind, axes);
  axes[g.between(0, 3)] = axes[g.between(0, 3)] = true;
  return reduce(g.graph, g.variable(type.shape), kind, axes);
}

Value any_view(RandomGraph& g) {
  const Shape whole = any_shape(g);
  Strides strides = plain_strides(4);
  for (Stride& stride : strides) std::swap(stride, strides[g.between(0, 3)]);
  Shape shape;
  for (Stride& stride : strides) {
    const int last = whole[stride.axis] - 1;
    if (g.between(0, 1) == 0) stride = {stride.axis, g.between(0, last), g.between(-2, 2)};
    const int64_t room = stride.step > 0 ? last - stride.start : stride.start;
    shape.push_back(stride.step == 0 ? 3 : room / std::abs(stride.step) + 1);
  }
  return view(g.graph, g.variable(whole), strides, shape);
}

Value any_place(RandomGraph& g) {
  Shape shape = any_shape(g);
  const std::vector parts{g.variable(shape), g.variable(shape)};
  const int axis = g.between(0, 3);
  std::vector places(2, plain_strides(4));
  places[1][axis].start = shape[axis] + g.between(0, 1);
  shape[axis] += places[1][axis].start;
  return place(g.graph, parts, places, shape);
}

Value any_take(RandomGraph& g) {
  const Shape shape = any_shape(g);
  const int axis = g.between(0, 3);
  const Value x = g.variable(shape);
  return take(g.graph, x,
              g.integers({DType::f32, {g.between(1, 12)}}, -shape[axis], shape[axis] - 1), axis);
}

/// Longer than one fused chain, with broadcasts, and with results that the gradient reads.
Value build_elementwise_chain(RandomGraph& g) {
  const Shape shape = any_shape(g);
  const Value offset = g.variable({1, shape[1], 1, shape[3]});
  const Value half = constant(g.graph, {1, 1, 1, 1}, {0.5F});
  Value x = g.variable(shape);
  for (int round = g.between(1, 8); round > 0; --round) {
    const Value scaled = map(g.graph, Function::multiply, {x, half});
    const Value shifted = map(g.graph, Function::subtract, {scaled, offset});
    x = add(g.graph, activate(g.graph, shifted, Activation::tanh), scaled);
  }
  return x;
}

template <auto Pool>
Value any_pool(RandomGraph& g) {
  const Value x = any_images(g);
  return Pool(g.graph, x, any_window(g));
}

}  // namespace

std::vector<OpCase> op_cases() {
  using G = RandomGraph;
  std::vector<OpCase> cases{
      {"conv", [](G& g) { return any_conv(g, any_images(g)); }},
      {"conv_relu",
       [](G& g) { return activate(g.graph, any_conv(g, any_images(g)), Activation::relu); }, true},
      {"conv_relu_pool", conv_relu_pool, true},
      {"matmul", any_matmul},
      {"matmul_relu", [](G& g) { return activate(g.graph, any_matmul(g), Activation::relu); },
       true},
      {"matmul_tanh", [](G& g) { return activate(g.graph, any_matmul(g), Activation::tanh); },
       true},
      {"max_pool", any_pool<max_pool>},
      {"max_pool_with_ties", any_pool<max_pool>, true},
      {"average_pool", any_pool<average_pool>},
      {"batch_norm", any_batch_norm},
      {"batch_norm_relu",
       [](G& g) { return activate(g.graph, any_batch_norm(g), Activation::relu); }},
      {"batch_norm_clamp", build_clamped_batch_norm},
      {"elementwise_chain", build_elementwise_chain},
      {"normalize", any_normalize},
      {"cross_entropy", [](G& g) { return any_loss(g, LossKind::cross_entropy); }},
      {"binary_cross_entropy", [](G& g) { return any_loss(g, LossKind::binary_cross_entropy); }},
      {"squared_error", [](G& g) { return any_loss(g, LossKind::squared_error); }},
      {"product_loss", product_loss},
      {"dropout", any_dropout},
      {"gather_images", any_gather},
      {"sum_squares", any_sum_squares},
      {"residual", residual},
      {"cast", any_cast},
      {"batch_matmul", any_batch_matmul},
      {"pair_dots", any_pair_dots},
      {"unit_rows", any_unit_rows},
      {"grouped_conv", grouped_conv},
      {"view", any_view},
      {"place", any_place},
      {"take", any_take},
  };
  using F = Function;
  for (const F function :
       {F::exp, F::log, F::sqrt, F::abs, F::erf, F::sin, F::cos, F::add, F::subtract, F::multiply,
        F::divide, F::power, F::minimum, F::maximum, F::select, F::clamp}) {
    cases.push_back({"map" + std::to_string(static_cast<int>(function)),
                     [=](G& g) { return any_map(g, function); }});
  }
  for (int reduction = 0; reduction <= static_cast<int>(Reduction::place_of_maximum); ++reduction) {
    cases.push_back({"reduce" + std::to_string(reduction),
                     [=](G& g) { return any_reduce(g, static_cast<Reduction>(reduction)); }});
  }
  int kind = 0;
  for (const char* name : {"relu", "leaky_relu", "elu", "sigmoid", "tanh", "gelu", "silu"}) {
    cases.push_back({name, [activation = static_cast<Activation>(++kind)](G& g) {
                       return activate(g.graph, any_matrix(g), activation);
                     }});
  }
  return cases;
}

}  // namespace troupe::testing
