#pragma once

#include <cstdint>

#include "runtime/core/buffer.h"
#include "runtime/core/range.h"

namespace troupe {

/// The first stage of a top-K search. It holds items, and finds those whose dot product with a
/// query, computed quickly rather than precisely, is above that query's threshold.
class Sieve {
 public:
  /// Each item and query is a vector, followed by this many numbers that may be of any other size.
  static constexpr size_t kExtraColumns = 2;
  /// A range of items starts at a multiple of this.
  static constexpr size_t kAlignment = 64;

  struct Pass {
    float score;
    uint32_t item;
  };

  /// All in the back end's own memory, except that `passes` comes from its `allocate_host`.
  struct Sifting {
    Range items;
    Buffer queries;     ///< f32 [queries, width + kExtraColumns]
    Buffer thresholds;  ///< f32 [queries]
    Buffer counts;      ///< Receives how many items passed, as a uint32_t for each query.
    size_t room = 0;
    Buffer passes;  ///< Receives up to `room` for each query, in any order.
  };

  virtual ~Sieve() = default;

  /// Beside that of f32.
  struct Rounding {
    double usual = 1e-9;  ///< About how far a vector is moved, relative to its length.
    double extras = 0;    ///< The most relative error in a product of extra columns.
  };
  virtual Rounding rounding() const { return {}; }
  /// How far it moves this vector.
  virtual double rounding_of(std::span<const float> /*vector*/) const { return 0; }

  /// Stores the items from `first` on, which is aligned. It is complete on return.
  virtual void set_items(size_t first, std::span<const float> rows) = 0;
  /// Runs on the back end's stream.
  virtual void sift(const Sifting& job) = 0;
};

}  // namespace troupe
