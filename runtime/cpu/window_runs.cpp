#include "runtime/cpu/window_runs.h"

namespace troupe::cpu {

std::vector<Run> window_runs(const Window& window, const Images& image,
                             std::span<const Position> positions, int32_t step, int64_t cells) {
  std::vector<Run> runs;
  const auto add_run = [&](Position position, int down, int64_t first_cell, int64_t end_cell) {
    const int64_t row = window.rows.source(position.row, down);
    const int64_t origin = window.columns.source(position.column, 0);
    const int64_t first = std::max<int64_t>(origin + first_cell, 0);
    const int64_t end = std::min(origin + end_cell, image.width);
    if (row < 0 || row >= image.height || first >= end) return;
    const int64_t cells_ahead = down * window.columns.size - (row * image.width + origin);
    runs.push_back({static_cast<int32_t>(row * image.width + first),
                    static_cast<int32_t>(row * image.width + end),
                    static_cast<int32_t>(cells_ahead * image.channels * step),
                    static_cast<int32_t>(position.sums_offset)});
  };
  // All positions use one stretch of the weights before any moves on, while it is in the cache.
  const int64_t across = window.columns.size;
  const int64_t stretch = block_size(across, cells);
  for (int down = 0; down < window.rows.size; ++down) {
    for (int64_t first = 0; first < across; first += stretch) {
      for (const Position position : positions) {
        add_run(position, down, first, std::min(first + stretch, across));
      }
    }
  }
  return runs;
}

}  // namespace troupe::cpu
