#pragma once

#include <cstdint>
#include <span>

#pragma GCC visibility push(default)

namespace troupe {

/// A metric is a function of sums over the test samples, so it does not depend on which worker
/// scored which. Several threads call it at once.
class Metric {
 public:
  enum class Direction : uint8_t { undeclared, minimize, maximize };

  virtual ~Metric() = default;

  /// Which values are better. `eval.keep_best` needs it.
  virtual Direction get_direction() const { return Direction::undeclared; }
  virtual size_t sum_count() const { return 1; }
  /// Adds one sample's terms. The scores are the model's raw ones.
  virtual void add(std::span<const float> scores, std::span<const float> labels,
                   std::span<double> sums) const = 0;
  /// It must be finite.
  virtual double value(std::span<const double> sums, uint64_t samples) const {
    return sums[0] / static_cast<double>(samples);
  }
};

}  // namespace troupe

#pragma GCC visibility pop
