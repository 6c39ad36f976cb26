#pragma once

#include <cstdint>

#include "runtime/core/portable.h"
#include "runtime/core/tensor.h"

namespace troupe {

/// How a window slides along one axis of an image.
struct Slide {
  int size = 1;
  int stride = 1;
  int pad_before = 0;
  int pad_after = 0;

  TROUPE_FORMULA int64_t positions(int64_t extent) const {
    return (extent + pad_before + pad_after - size) / stride + 1;
  }
  /// The input coordinate under cell `offset` of the window. It may lie in the padding.
  TROUPE_FORMULA int source(int position, int offset) const {
    return position * stride + offset - pad_before;
  }
  /// The windows neither overlap nor leave gaps, and there is no padding.
  bool tiles() const { return size == stride && pad_before == 0 && pad_after == 0; }

  bool operator==(const Slide&) const = default;
};

struct Window {
  Slide rows;
  Slide columns;

  TROUPE_FORMULA int cells() const { return rows.size * columns.size; }
  bool tiles() const { return rows.tiles() && columns.tiles(); }

  bool operator==(const Window&) const = default;
};

/// Pads so that there are ceil(extent / stride) positions; an odd cell goes after.
Slide padded_to_same(Slide slide, int64_t extent);

/// Throws InputError, naming `op`, unless `shape` is [batch, height, width, channels].
void require_images(std::string_view op, const Shape& shape);

/// The shape that sliding `window` over `images` gives. Throws InputError if it does not fit.
Shape slid_shape(std::string_view op, const Shape& images, const Window& window, int64_t channels);

}  // namespace troupe
