#include <algorithm>
#include <limits>

#include "runtime/graph/reference/kernels.h"

namespace troupe::reference {
namespace {

/// Calls visit(output pixel, window cell, input pixel) for each cell that is not padding.
template <class Visit>
void slide(const Window& window, const Shape& in, const Shape& out, Visit visit) {
  for (int64_t pixel = 0; pixel < out[0] * out[1] * out[2]; ++pixel) {
    const int64_t image = pixel / (out[1] * out[2]);
    for (int cell = 0; cell < window.cells(); ++cell) {
      const int row = window.rows.source(pixel / out[2] % out[1], cell / window.columns.size);
      const int column = window.columns.source(pixel % out[2], cell % window.columns.size);
      if (row < 0 || row >= in[1] || column < 0 || column >= in[2]) continue;
      visit(pixel, cell, (image * in[1] + row) * in[2] + column);
    }
  }
}

/// Calls visit(x, weight, y) for each product that the convolution adds up.
template <class Visit>
void convolve(const Window& window, const Operand& x, const Operand& weights, const Operand& y,
              Visit visit) {
  const int64_t channels = x.type.columns();
  const int64_t filters = y.type.columns();
  const int64_t seen = weights.type.shape[2];
  const int64_t group_filters = filters / (channels / seen);
  slide(window, x.type.shape, y.type.shape, [&](int64_t to, int cell, int64_t from) {
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t row = (cell * seen + c % seen) * filters;
      for (int64_t k = c / seen * group_filters, end = k + group_filters; k < end; ++k)
        visit(x[from * channels + c], weights[row + k], y[to * filters + k]);
    }
  });
}

/// Calls visit(output index, window cell, input index) for each channel of each cell.
template <class Visit>
void pool(const Window& window, const Operand& x, const Operand& y, Visit visit) {
  const int64_t channels = x.type.columns();
  slide(window, x.type.shape, y.type.shape, [&](int64_t to, int cell, int64_t from) {
    for (int64_t c = 0; c < channels; ++c) visit(to * channels + c, cell, from * channels + c);
  });
}

std::vector<int> cells_inside(const Window& window, const Operand& x, const Operand& y) {
  std::vector<int> counts(y.size());
  pool(window, x, y, [&](int64_t to, int, int64_t) { ++counts[to]; });
  return counts;
}

}  // namespace

void run(const Conv& op, const Call& call) {
  const Operand& y = call.out[0];
  if (call.in.size() > 2) {
    for (int64_t i = 0; i < y.size(); ++i) y[i] = call.in[2][i % y.type.columns()];
  }
  convolve(op.window, call.in[0], call.in[1], y,
           [](double x, double weight, double& sum) { sum += x * weight; });
}

void run(const ConvInputGrad& op, const Call& call) {
  convolve(op.window, call.out[0], call.in[1], call.in[0],
           [](double& dx, double weight, double dy) { dx += weight * dy; });
}

void run(const ConvWeightGrad& op, const Call& call) {
  convolve(op.window, call.in[0], call.out[0], call.in[1],
           [](double x, double& dweight, double dy) { dweight += x * dy; });
}

void run(const MaxPool& op, const Call& call) {
  const Operand& x = call.in[0];
  const Operand& y = call.out[0];
  std::ranges::fill(y.numbers, -std::numeric_limits<double>::infinity());
  pool(op.window, x, y, [&](int64_t to, int cell, int64_t from) {
    if (x[from] <= y[to]) return;
    y[to] = x[from];
    call.out[1][to] = cell;
  });
}

void run(const MaxPoolGrad& op, const Call& call) {
  pool(op.window, call.out[0], call.in[0], [&](int64_t to, int cell, int64_t from) {
    if (call.in[1][to] == cell) call.out[0][from] += call.in[0][to];
  });
}

void run(const AveragePool& op, const Call& call) {
  const Operand& x = call.in[0];
  const Operand& y = call.out[0];
  const std::vector<int> counts = cells_inside(op.window, x, y);
  pool(op.window, x, y, [&](int64_t to, int, int64_t from) { y[to] += x[from] / counts[to]; });
}

void run(const AveragePoolGrad& op, const Call& call) {
  const Operand& dy = call.in[0];
  const Operand& dx = call.out[0];
  const std::vector<int> counts = cells_inside(op.window, dx, dy);
  pool(op.window, dx, dy, [&](int64_t to, int, int64_t from) { dx[from] += dy[to] / counts[to]; });
}

void run(const GatherImages& op, const Call& call) {
  const Operand& y = call.out[0];
  const int64_t height = y.type.shape[1];
  const int64_t width = y.type.shape[2];
  const int64_t channels = y.type.shape[3];
  for (int64_t i = 0; i < y.size(); ++i) {
    const int64_t pixel = i / channels;
    const auto word = [&](int index) {
      return static_cast<int32_t>(call.in[1][pixel / (height * width) * kPickWords + index]);
    };
    const Pick pick{word(0), word(1), word(2), word(3)};
    const int row = pick.source_row(pixel / width % height);
    const int column = pick.source_column(pixel % width, width);
    if (row < 0 || row >= height || column < 0 || column >= width) continue;
    const int64_t source = (pick.image * height + row) * width + column;
    y[i] = call.in[0][source * channels + i % channels] * op.factor;
  }
}

}  // namespace troupe::reference
