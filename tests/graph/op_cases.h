#pragma once

#include <functional>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/graph/reference/interpreter.h"

namespace troupe::testing {

/// A random graph with random inputs. Input i is slot i.
class RandomGraph {
 public:
  enum class Draw : uint8_t {
    continuous,
    whole,  ///< -1, 0 or 1: sums are exact in any order and precision, and ties are common.
  };

  RandomGraph(uint32_t seed, DType float_type, Draw draw)
      : dtype(float_type), random_(seed), draw_(draw) {}

  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  /// Mostly small and odd; sometimes a size that the kernels have a quicker path for.
  int channels();

  Value given(const TensorType& type, reference::Numbers numbers);
  /// Random floats that no gradient is asked for.
  Value constant(const TensorType& type);
  Value variable(const Shape& shape) { return variable(shape, dtype); }
  Value variable(const Shape& shape, DType type);
  Value integers(const TensorType& type, int low, int high);

  /// Outputs `y`, then the gradient of each variable against a random seed, the last input.
  /// Output i is slot i.
  void output_with_gradients(Value y);

  DType dtype;
  Graph graph;
  std::vector<reference::Numbers> inputs;
  std::vector<Value> variables;

 private:
  std::mt19937 random_;
  Draw draw_;
};

struct OpCase {
  std::string name;
  std::function<Value(RandomGraph&)> build;
  /// A rounding error could flip a maximum or a sign, so back ends are compared on whole numbers.
  bool is_brittle = false;

  friend std::ostream& operator<<(std::ostream& out, const OpCase& op) { return out << op.name; }
};

/// Every op, and the chains that back ends fuse, on random shapes.
std::vector<OpCase> op_cases();

}  // namespace troupe::testing
