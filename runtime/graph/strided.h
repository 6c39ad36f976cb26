#pragma once

#include "runtime/core/portable.h"
#include "runtime/core/tensor.h"

namespace troupe {

/// How one axis of a view runs through a tensor. A step of 0 repeats an element.
struct Stride {
  int axis = 0;
  int64_t start = 0;
  int64_t step = 1;

  bool operator==(const Stride&) const = default;
};

/// Has a Stride for each of a tensor's axes, in any order.
using Strides = std::vector<Stride>;

/// The strides that leave a tensor as it is.
Strides plain_strides(size_t rank);
/// Those that only put its axes in this order.
Strides strides_in(const std::vector<int>& order);
/// Those that repeat its axes of extent 1.
Strides broadcasting(const Shape& shape);

/// Where each element of a view lies in a tensor. Axes that run on from each other are merged.
struct Strided {
  static constexpr int kMaxRank = 8;

  Strided() = default;
  /// Throws InputError if more than kMaxRank axes remain.
  Strided(const Shape& view, const Strides& strides, const Shape& tensor);

  TROUPE_FORMULA int64_t at(int64_t element) const {
    int64_t place = offset;
    for (int axis = 0; axis < rank; element /= extents[axis++])
      place += element % extents[axis] * steps[axis];
    return place;
  }
  bool is_contiguous() const { return rank == 1 && steps[0] == 1; }
  bool operator==(const Strided&) const = default;

  int rank = 1;
  int64_t offset = 0;
  int64_t extents[kMaxRank] = {1};  ///< These two start with the innermost axis.
  int64_t steps[kMaxRank] = {1};
};

/// A tensor as [outer, count, inner], around some neighbouring axes.
struct Slabs {
  Slabs() = default;
  Slabs(const Shape& shape, int first_axis, int axes = 1);

  int64_t outer = 1;
  int64_t count = 1;
  int64_t inner = 1;
};

}  // namespace troupe
