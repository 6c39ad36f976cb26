// Products, convolutions, pools and batch norm: the ops that have tuned kernels of their own.

#include "runtime/core/error.h"
#include "runtime/models/expr/ops.h"

namespace troupe {
namespace {

constexpr auto kCompute = Wanted::Type::compute;
const Order kImages{0, 1, 2, 3};

/// Whether the last axis but one is the innermost, so that the factor is best read as transposed.
bool is_turned(const Expr& x) { return order_of(x).back() == rank_of(x) - 2 && x.extent(-1) > 1; }

Wanted as_factor(const Expr& x) {
  Order order = natural_order(rank_of(x));
  if (is_turned(x)) std::swap(order[order.size() - 2], order.back());
  return {x, order, kCompute};
}

/// All rows of `a`, in whatever order they lie, times one matrix.
Expr rows_times(const Expr& a, const Expr& b, const std::optional<Expr>& bias) {
  const MatMul op{rank_of(a) == 2 && is_turned(a), is_turned(b)};
  const Order order =
      order_of(a).back() == rank_of(a) - 1 ? order_of(a) : natural_order(rank_of(a));
  std::vector inputs{op.transpose_a ? as_factor(a) : Wanted{a, order, kCompute}, as_factor(b)};
  if (bias) inputs.push_back({*bias, {0}, Wanted::Type::f32});
  return compute(inputs, order, [&](Graph& graph, const std::vector<Value>& in) {
    const TensorType rows = graph.type(in[0]);
    Shape shape = op.transpose_a ? a.shape() : rows.shape;
    shape.back() = b.extent(1);
    const Value matrix = reshape(graph, in[0], {rows.rows(), rows.columns()});
    return reshape(
        graph, matmul(graph, matrix, in[1], bias ? std::optional(in[2]) : std::nullopt, op), shape);
  });
}

Expr batch_times(const Expr& a, const Expr& b) {
  const Shape batch = broadcast_shape({a.shape().begin(), a.shape().end() - 2},
                                      {b.shape().begin(), b.shape().end() - 2});
  const auto batch_of = [&](int64_t rows, int64_t columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const Expr left = broadcast_to(a, batch_of(a.extent(-2), a.extent(-1)));
  const Expr right = broadcast_to(b, batch_of(b.extent(-2), b.extent(-1)));
  const BatchMatMul op{is_turned(left), is_turned(right)};
  return compute({as_factor(left), as_factor(right)}, natural_order(rank_of(left)),
                 [&](Graph& graph, const std::vector<Value>& in) {
                   const auto stacked = [&](Value factor) {
                     const Shape shape = graph.type(factor).shape;
                     return reshape(graph, factor,
                                    {element_count(batch), shape[shape.size() - 2], shape.back()});
                   };
                   const Value first = stacked(in[0]);
                   return reshape(graph, batch_matmul(graph, first, stacked(in[1]), op),
                                  batch_of(a.extent(-2), b.extent(-1)));
                 });
}

bool is_unused_parameter(const Expr& x) {
  return x.state().storage->parameter && !x.state().storage->value;
}

}  // namespace

Expr matmul(const Expr& a, const Expr& b) {
  if (rank_of(a) == 0 || rank_of(b) == 0 || a.extent(-1) != b.extent(rank_of(b) > 1 ? -2 : -1))
    throw InputError("matmul cannot multiply {} by {}", to_string(a.shape()), to_string(b.shape()));
  if (rank_of(b) == 1)
    return reshape(matmul(a, reshape(b, {-1, 1})), {a.shape().begin(), a.shape().end() - 1});
  if (rank_of(b) > 2 && rank_of(a) == 1) {
    Shape shape = b.shape();
    shape.erase(shape.end() - 2);
    return reshape(matmul(reshape(a, {1, -1}), b), shape);
  }
  if (rank_of(b) > 2) return batch_times(a, b);
  Expr::State product = rows_times(a, b, {}).state();
  product.with_bias = [a, b](const Expr& bias) { return rows_times(a, b, bias); };
  return Expr(std::make_shared<Expr::State>(std::move(product)));
}

Expr convolve(const Expr& x, const Expr& weights, const std::optional<Expr>& bias,
              const Window& window) {
  require_images("conv", x.shape());
  if (rank_of(weights) != 4 || (bias && rank_of(*bias) != 1))
    throw InputError("conv needs weights with four axes, and a bias with one");
  std::vector<Wanted> inputs{{x, kImages, kCompute}, {weights, kImages, kCompute}};
  if (bias) inputs.push_back({*bias, {0}, Wanted::Type::f32});
  return compute(inputs, kImages, [&](Graph& graph, const std::vector<Value>& in) {
    return conv(graph, in[0], in[1], bias ? std::optional(in[2]) : std::nullopt, window);
  });
}

Expr max_pool(const Expr& x, const Window& window) {
  require_images("max_pool", x.shape());
  return compute({{x, kImages}}, kImages,
                 [&](Graph& graph, const auto& in) { return max_pool(graph, in[0], window); });
}

Expr avg_pool(const Expr& x, const Window& window) {
  require_images("avg_pool", x.shape());
  return compute({{x, kImages}}, kImages,
                 [&](Graph& graph, const auto& in) { return average_pool(graph, in[0], window); });
}

Expr batch_norm(Network& network, const Expr& x, const ChannelNorm& norm) {
  const bool has_statistics = is_unused_parameter(norm.mean) && is_unused_parameter(norm.variance);
  const Order order = natural_order(rank_of(x));
  std::vector<Wanted> inputs{{x, order}};
  for (const Expr& vector : {norm.scale, norm.shift, norm.mean, norm.variance}) {
    if (vector.shape() != Shape{x.extent(-1)})
      throw InputError("batch_norm of {} channels gets a vector of shape {}", x.extent(-1),
                       to_string(vector.shape()));
    inputs.push_back({vector, {0}, Wanted::Type::f32});
    if (!has_statistics || inputs.size() <= 3) continue;
    vector.state().storage->parameter->segment = kStatistics;
    vector.state().storage->parameter->momentum = norm.momentum;
  }
  return compute(inputs, order, [&](Graph& graph, const std::vector<Value>& in) {
    if (!has_statistics || !network.is_training())
      return normalize(graph, in[0], in[1], in[2], in[3], in[4], {norm.epsilon});
    const Normalized batch = batch_norm(graph, in[0], in[1], in[2], {norm.epsilon});
    const auto count = static_cast<float>(graph.type(in[0]).rows());
    network.observe(in[3], batch.mean);
    // The running variance estimates the population's. A single sample tells nothing about it.
    network.observe(
        in[4], count > 1 ? cast(graph, batch.variance, DType::f32, count / (count - 1)) : in[4]);
    return batch.y;
  });
}

}  // namespace troupe
