#pragma once

#include <vector>

#include "runtime/cpu/images.h"
#include "runtime/cpu/simd/routines.h"
#include "runtime/graph/ops/window.h"

namespace troupe::cpu {

/// A pixel of a convolution's output.
struct Position {
  int row = 0;
  int column = 0;
  int64_t sums_offset = 0;
};

/// The runs that convolve an image which comes as one list for each pixel. The weights have a row
/// of `step` bytes for each cell and channel. Neighbouring pixels' lists follow each other, so up
/// to `cells` cells in a row of the window make one run, and padding costs nothing.
std::vector<Run> window_runs(const Window& window, const Images& image,
                             std::span<const Position> positions, int32_t step, int64_t cells);

}  // namespace troupe::cpu
