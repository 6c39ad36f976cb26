#include "runtime/graph/strided.h"

#include "runtime/core/error.h"

namespace troupe {

Strides plain_strides(size_t rank) {
  Strides strides(rank);
  for (size_t axis = 0; axis < rank; ++axis) strides[axis].axis = axis;
  return strides;
}

Strides strides_in(const std::vector<int>& order) {
  Strides strides;
  for (const int axis : order) strides.push_back({axis});
  return strides;
}

Strides broadcasting(const Shape& shape) {
  Strides strides = plain_strides(shape.size());
  for (Stride& stride : strides) stride.step = shape[stride.axis] == 1 ? 0 : 1;
  return strides;
}

Strided::Strided(const Shape& view, const Strides& strides, const Shape& tensor) : rank(0) {
  for (size_t axis = view.size(); axis-- > 0;) {
    const int64_t distance = Slabs(tensor, strides[axis].axis).inner;
    const int64_t step = strides[axis].step * distance;
    offset += strides[axis].start * distance;
    if (view[axis] == 1) continue;
    if (rank > 0 && step == steps[rank - 1] * extents[rank - 1]) {
      extents[rank - 1] *= view[axis];
      continue;
    }
    if (rank == kMaxRank)
      throw InputError("a tensor of shape {} is past the limit of {} axes", to_string(view),
                       kMaxRank);
    extents[rank] = view[axis];
    steps[rank++] = step;
  }
  rank = std::max(rank, 1);
}

Slabs::Slabs(const Shape& shape, int first_axis, int axes) {
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    (axis < first_axis ? outer : (axis < first_axis + axes ? count : inner)) *= shape[axis];
}

}  // namespace troupe
