#pragma once

#include <cstdint>

#include "runtime/core/portable.h"

namespace troupe {

/// One sample of a batch: which image of the data set, and how it is augmented.
struct Pick {
  int32_t image = 0;
  int32_t shift_down = 0;
  int32_t shift_right = 0;
  int32_t flip = 0;  ///< Mirrors left and right, before the shift.

  /// Where the sample's pixel comes from. Pixels from outside the image are zero.
  TROUPE_FORMULA int source_row(int row) const { return row - shift_down; }
  TROUPE_FORMULA int source_column(int column, int width) const {
    return flip != 0 ? width - 1 - (column - shift_right) : column - shift_right;
  }

  bool operator==(const Pick&) const = default;
};

inline constexpr int64_t kPickWords = sizeof(Pick) / sizeof(int32_t);

}  // namespace troupe
