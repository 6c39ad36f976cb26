#include "runtime/cpu/images.h"
#include "runtime/cpu/kernel.h"

// Pools that follow no convolution, or whose windows do not tile. Each image is widened to f32
// first, so that the short loops over channels hold nothing narrower and fill whole vectors.
namespace troupe::cpu {
namespace {

/// One cell of one window. Offsets are of pixels within their images.
struct Cell {
  int64_t pooled = 0;
  int64_t full = 0;
  int32_t number = 0;  ///< Within the window, counted row by row.
  bool is_first = false;
  float share = 0;  ///< Of the window's mean.
};

/// The cells that are not padding, window by window.
std::vector<Cell> list_cells(const Window& window, const Images& full, const Images& pooled) {
  std::vector<Cell> cells;
  for (int pixel = 0; pixel < pooled.pixels(); ++pixel) {
    const size_t first = cells.size();
    for (int number = 0; number < window.cells(); ++number) {
      const int row = window.rows.source(pixel / pooled.width, number / window.columns.size);
      const int column = window.columns.source(pixel % pooled.width, number % window.columns.size);
      if (row < 0 || row >= full.height || column < 0 || column >= full.width) continue;
      cells.push_back(
          {pixel * pooled.channels, full.offset(row, column), number, cells.size() == first});
    }
    const float share = 1.0F / static_cast<float>(cells.size() - first);
    for (size_t i = first; i < cells.size(); ++i) cells[i].share = share;
  }
  return cells;
}

/// One image's first input and output, and its winners.
struct Widened {
  float* from;
  float* to;  ///< Starts as zeros.
  int32_t* winners;
};

template <class To, class From>
void convert(To* to, const From* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = To(from[i]);
}

enum class Pass : uint8_t { forward, backward };

/// A kernel that calls element(image, cell, channel) for each channel of each cell.
template <class Element>
Kernel for_each_cell(Site& site, const Window& window, Pass pass, Element element) {
  const Images in = Images::of(site.in(0));
  const Images out = Images::of(site.out(0));
  const Images pooled = pass == Pass::forward ? out : in;
  const auto cells = list_cells(window, pass == Pass::forward ? in : out, pooled);
  const auto from = site.reserve_per_thread<float>(in.image_size());
  const auto to = site.reserve_per_thread<float>(out.image_size());
  const auto winners = site.reserve_per_thread<int32_t>(pooled.image_size());

  return with_float_type(site.in(0).dtype, [&]<class T>(T) -> Kernel {
    return [=, team = site.team()](const Call& call) {
      team.share_vectorized(in.count, in.image_size(), [=, &call, &cells](Part part) {
        const Widened image{call.at(from, part.index), call.at(to, part.index),
                            call.at(winners, part.index)};
        const int64_t size = pooled.image_size();
        for (int64_t n = part.first; n < part.end; ++n) {
          convert(image.from, call.in<T>(0) + n * in.image_size(), in.image_size());
          if (call.inputs.size() > 1) convert(image.winners, call.in<uint8_t>(1) + n * size, size);
          std::fill_n(image.to, out.image_size(), 0.0F);
          for (const Cell cell : cells) {
#pragma omp simd
            for (int64_t c = 0; c < in.channels; ++c) element(image, cell, c);
          }
          convert(call.out<T>(0) + n * out.image_size(), image.to, out.image_size());
          if (call.outputs.size() > 1)
            convert(call.out<uint8_t>(1) + n * size, image.winners, size);
        }
      });
    };
  });
}

}  // namespace

Kernel plan(const MaxPool& op, Site& site) {
  return for_each_cell(site, op.window, Pass::forward, [](Widened image, Cell cell, int64_t c) {
    const float x = image.from[cell.full + c];
    const float best = image.to[cell.pooled + c];
    const int32_t winner = image.winners[cell.pooled + c];
    const bool wins = cell.is_first || x > best || std::isnan(x);
    image.to[cell.pooled + c] = wins ? x : best;
    image.winners[cell.pooled + c] = wins ? cell.number : winner;
  });
}

Kernel plan(const MaxPoolGrad& op, Site& site) {
  return for_each_cell(site, op.window, Pass::backward, [](Widened image, Cell cell, int64_t c) {
    const float dy = image.from[cell.pooled + c];
    image.to[cell.full + c] += image.winners[cell.pooled + c] == cell.number ? dy : 0.0F;
  });
}

Kernel plan(const AveragePool& op, Site& site) {
  return for_each_cell(site, op.window, Pass::forward, [](Widened image, Cell cell, int64_t c) {
    image.to[cell.pooled + c] += image.from[cell.full + c] * cell.share;
  });
}

Kernel plan(const AveragePoolGrad& op, Site& site) {
  return for_each_cell(site, op.window, Pass::backward, [](Widened image, Cell cell, int64_t c) {
    image.to[cell.full + c] += image.from[cell.pooled + c] * cell.share;
  });
}

}  // namespace troupe::cpu
