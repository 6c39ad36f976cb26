#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

// Building a model from graph ops. Nothing is computed here: Troupe adds the gradients, and
// compiles the graph for the CPU or the GPU. A shape that does not fit throws an exception that
// says so. An axis may be negative, to count from the last. Images are [batch, height, width,
// channels].
namespace troupe {

using Shape = std::vector<int64_t>;

/// A tensor of a model. It is cheap to copy, and must not outlive the call that was given its Net.
class Expr {
 public:
  Expr(double number);  // NOLINT(google-explicit-constructor): numbers mix with tensors.
  /// A constant, from its numbers in row-major order.
  Expr(Shape shape, std::vector<double> numbers);

  const Shape& shape() const;
  int64_t extent(int axis) const;

  /// These broadcast as NumPy does.
  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr operator-(const Expr& a, const Expr& b);
  friend Expr operator*(const Expr& a, const Expr& b);
  friend Expr operator/(const Expr& a, const Expr& b);
  friend Expr operator-(const Expr& x);
  /// 1 where it holds, and else 0.
  friend Expr operator<(const Expr& a, const Expr& b);

  struct State;
  explicit Expr(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

enum class Padding : uint8_t {
  valid,
  same,  ///< So much that the result has ceil(extent / stride) places.
};

struct SquareWindow {
  int size = 1;
  int stride = 1;
  Padding padding = Padding::valid;
};

class Network;

/// Declares a model's parameters. A model's function is called several times, for each batch size
/// and for evaluation, and must declare the same ones in the same order each time.
class Net {
 public:
  explicit Net(Network& network) : network_(network) {}

  bool is_training() const;

  /// Its first values are uniform within `spread` of `centre`. The name must be new.
  Expr parameter(const std::string& name, const Shape& shape, float spread, float centre = 0);

  /// These name their parameters as the job file's layers do: conv1.weight, conv1.bias, and so on.
  /// With as many groups as channels, a convolution is depthwise.
  Expr conv(const Expr& x, int filters, SquareWindow window, int groups = 1);
  /// These three work on the last axis.
  Expr dense(const Expr& x, int units);
  Expr batch_norm(const Expr& x);
  Expr layer_norm(const Expr& x);
  /// It does nothing in an evaluation.
  Expr dropout(const Expr& x, float rate);

  /// [batch, width]: the mean of a table's rows for the ids in each sample's `ids[column]`, or
  /// zeros if there are none. The table lies on the shards, and takes any 64-bit id.
  Expr embedding(const std::string& table, int width, size_t column, float spread = 0.05F);

  /// For Troupe's own layers.
  Network& network() const { return network_; }

 private:
  Network& network_;
};

Expr relu(const Expr& x);
Expr sigmoid(const Expr& x);
Expr tanh(const Expr& x);
Expr gelu(const Expr& x);
Expr silu(const Expr& x);
Expr exp(const Expr& x);
Expr log(const Expr& x);
Expr sqrt(const Expr& x);
Expr abs(const Expr& x);
Expr pow(const Expr& x, const Expr& exponent);
Expr maximum(const Expr& a, const Expr& b);
Expr minimum(const Expr& a, const Expr& b);
Expr clamp(const Expr& x, double least, double most);
/// `a` where the condition is not 0, and else `b`.
Expr where(const Expr& condition, const Expr& a, const Expr& b);

/// As NumPy's: the axes before the last two are a batch.
Expr matmul(const Expr& a, const Expr& b);
Expr max_pool(const Expr& x, SquareWindow window);
Expr avg_pool(const Expr& x, SquareWindow window);

/// These three leave the axes with an extent of 1.
Expr sum(const Expr& x, const std::vector<int>& axes);
Expr mean(const Expr& x, const std::vector<int>& axes);
Expr highest(const Expr& x, const std::vector<int>& axes);
Expr softmax(const Expr& x, int axis = -1);
Expr log_softmax(const Expr& x, int axis = -1);

/// One extent may be -1, for whatever is left.
Expr reshape(const Expr& x, Shape shape);
/// To [batch, all the rest].
Expr flatten(const Expr& x);
/// Axis i of the result is axis order[i] of x.
Expr transpose(const Expr& x, const std::vector<int>& order);
Expr slice(const Expr& x, int axis, int64_t first, int64_t count, int64_t step = 1);
Expr concat(const std::vector<Expr>& parts, int axis);
Expr broadcast_to(const Expr& x, const Shape& shape);
/// As NumPy's. An index that is out of range gives NaN, which ends training.
Expr take(const Expr& x, const Expr& indices, int axis = 0);

}  // namespace troupe

#pragma GCC visibility pop
