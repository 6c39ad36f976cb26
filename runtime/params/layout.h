#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/range.h"
#include "runtime/graph/strided.h"

namespace troupe {

/// A model's parameters lie in three flat arrays, so that they travel in a few frames and are
/// updated in a few passes, however many tensors there are.
enum Segment : uint8_t {
  kWeights,     ///< Matrices and filters: nearly all of the bytes. They may travel as bf16.
  kVectors,     ///< Biases, scales and shifts.
  kStatistics,  ///< Batch norm's running means and variances: averaged, not optimized.
};

inline constexpr std::array kSegments{kWeights, kVectors, kStatistics};

template <class T>
using PerSegment = std::array<T, kSegments.size()>;

/// The type in which `segment` travels when the weights travel as `wire`.
inline DType wire_type(Segment segment, DType wire) {
  return segment == kWeights ? wire : DType::f32;
}

/// First values are uniform within `spread` of `centre`, unless they are given.
struct Initializer {
  float centre = 0;
  float spread = 0;
  Buffer values;           ///< f32
  std::vector<int> order;  ///< The axis of the given values behind each of the parameter's.
};

struct Parameter {
  std::string name;
  Shape shape;
  Segment segment = kWeights;
  Initializer initializer;
  size_t offset = 0;  ///< In elements, within the segment.
  bool is_frozen = false;
  double momentum = 0.9;  ///< Of a statistic: the weight of its old value in an update.

  size_t size() const { return element_count(shape); }
  Range range() const { return {offset, size()}; }
  /// Where each element lies among the given values.
  Strided given_places() const;
};

/// A part of a model, for people.
struct LayerOutline {
  std::string kind;
  Shape output;  ///< Of one sample.
  size_t parameters = 0;
};

class Layout {
 public:
  /// Tensors and shards' ranges start at multiples of this many elements. The gaps hold zeros.
  static constexpr size_t kBlock = 128;

  /// Gives `parameter` the next place in its segment.
  const Parameter& add(Parameter parameter);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  size_t size(Segment segment) const { return sizes_[segment]; }
  size_t bytes(Segment segment, DType wire) const {
    return size(segment) * size_of(wire_type(segment, wire));
  }
  /// How many numbers are learnt, without gaps, statistics or frozen parameters.
  size_t trainable_count() const;

  /// What shard `shard` of `shards` holds: an equal share, within a block. It may be empty.
  Range range(Segment segment, int shard, int shards) const;

  /// Fills `values`, which start as zeros, with the first values from element `first` on.
  void initialize(uint64_t seed, Segment segment, size_t first, std::span<float> values) const;

 private:
  std::vector<Parameter> parameters_;
  PerSegment<size_t> sizes_{};
};

}  // namespace troupe
