// Convolutions and pools, of [batch, channels, ...]. With one or two further axes and no dilation
// they run on the tuned kernels, and otherwise on patches.

#include <cmath>

#include "runtime/core/arithmetic.h"
#include "runtime/onnx/operators/call.h"

namespace troupe::onnx {
namespace {

constexpr int64_t kMaxExtent = 1 << 20;
constexpr int64_t kMaxPatchCells = 4096;
const Order kToChannelsLast{0, 2, 3, 1};

struct Sweep {
  Slide slide;
  int dilation = 1;
  int overhang = 0;  ///< The part of pad_after that only lets a last window fit.

  int64_t reach() const { return (slide.size - int64_t{1}) * dilation + 1; }
};
using Sweeps = std::vector<Sweep>;

Wholes per_axis(Call& call, const char* name, size_t count, int64_t usual) {
  Wholes list = call.list(name).value_or(Wholes(count, usual));
  if (list.size() != count ||
      std::ranges::any_of(list, [&](int64_t x) { return x < usual || x > kMaxExtent; }))
    throw InputError("`{}` must be {} numbers from {} to {}", name, count, usual, kMaxExtent);
  return list;
}

Sweeps read_sweeps(Call& call, const Wholes& kernel) {
  const size_t count = kernel.size();
  require(count > 0 && rank_of(call.in(0)) == static_cast<int>(count) + 2,
          "its window does not fit its input");
  const Wholes strides = per_axis(call, "strides", count, 1);
  const Wholes dilations = per_axis(call, "dilations", count, 1);
  const Wholes pads = per_axis(call, "pads", 2 * count, 0);
  Sweeps sweeps(count);
  for (size_t i = 0; i < count; ++i) {
    require(kernel[i] > 0 && kernel[i] <= kMaxExtent / dilations[i],
            "its window is empty or too large");
    sweeps[i].dilation = dilations[i];
    sweeps[i].slide = {static_cast<int>(kernel[i]), static_cast<int>(strides[i]),
                       static_cast<int>(pads[i]), static_cast<int>(pads[count + i])};
  }
  return sweeps;
}

void share_padding(Slide& slide, int64_t total, bool is_upper) {
  require(std::abs(total) <= kMaxExtent, "its padding is too large");
  slide.pad_before = std::floor((is_upper ? total : total + 1) / 2.0);
  slide.pad_after = total - slide.pad_before;
}

Sweeps settled_sweeps(Call& call, const Wholes& kernel, bool rounds_up) {
  Sweeps sweeps = read_sweeps(call, kernel);
  const std::string automatic = call.text("auto_pad", "NOTSET");
  for (size_t i = 0; i < sweeps.size(); ++i) {
    Slide& slide = sweeps[i].slide;
    const int64_t extent = call.in(0).extent(2 + i);
    if (automatic.starts_with("SAME")) {
      const Slide same =
          padded_to_same({static_cast<int>(sweeps[i].reach()), slide.stride}, extent);
      share_padding(slide, same.pad_before + same.pad_after, automatic == "SAME_UPPER");
    }
    const int64_t room = extent + slide.pad_before + slide.pad_after - sweeps[i].reach();
    require(room >= 0, "its window does not fit its input");
    if (!rounds_up || round_up(room, slide.stride) >= extent + slide.pad_before) continue;
    sweeps[i].overhang = round_up(room, slide.stride) - room;
    slide.pad_after += sweeps[i].overhang;
  }
  return sweeps;
}

std::optional<Window> as_window(const Sweeps& sweeps) {
  const auto is_plain = [](const Sweep& sweep) {
    return sweep.dilation == 1 &&
           std::max(sweep.slide.pad_before, sweep.slide.pad_after) < sweep.slide.size;
  };
  if (sweeps.size() > 2 || !std::ranges::all_of(sweeps, is_plain)) return {};
  return Window{sweeps.size() == 2 ? sweeps[0].slide : Slide{}, sweeps.back().slide};
}

Expr with_two_axes(const Expr& x) {
  return rank_of(x) == 4 ? x : reshape(x, {x.extent(0), x.extent(1), 1, x.extent(2)});
}

Expr on_images(const Expr& x, const std::function<Expr(const Expr&)>& op) {
  const Expr y =
      transpose(op(transpose(with_two_axes(x), kToChannelsLast)), inverse_of(kToChannelsLast));
  return rank_of(x) == 4 ? y : without(y, {2});
}

/// [batch, channels, cell of the window, ...]
Expr patches(Expr x, const Sweeps& sweeps, double fill) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + 2, 1);
  x = reshape(x, shape);
  for (int i = std::ssize(sweeps) - 1; i >= 0; --i) {
    const auto& [slide, dilation, overhang] = sweeps[i];
    require(x.extent(2) * slide.size <= kMaxPatchCells,
            "its window is past the limit of 4096 cells");
    const Expr framed = padded(x, 3 + i, slide.pad_before, slide.pad_after, fill);
    const int64_t count = (framed.extent(3 + i) - sweeps[i].reach()) / slide.stride + 1;
    std::vector<Expr> cells;
    cells.reserve(slide.size);
    for (int cell = 0; cell < slide.size; ++cell)
      cells.push_back(slice(framed, 3 + i, int64_t{cell} * dilation, count, slide.stride));
    x = concat(cells, 2);
  }
  return x;
}

Expr convolved(const Expr& x, const Expr& weights, const std::optional<Expr>& bias,
               const Sweeps& sweeps) {
  if (const auto window = as_window(sweeps)) {
    return on_images(x, [&](const Expr& images) {
      return convolve(images, transpose(with_two_axes(weights), {2, 3, 1, 0}), bias, *window);
    });
  }
  const Expr cells = patches(x, sweeps, 0);
  const Expr y = convolved(reshape(cells, {x.extent(0), x.extent(1) * cells.extent(2), -1}),
                           reshape(weights, {weights.extent(0), -1, 1}), bias, Sweeps(1));
  Shape shape{y.extent(0), y.extent(1)};
  shape.insert(shape.end(), cells.shape().begin() + 3, cells.shape().end());
  return reshape(y, shape);
}

Wholes kernel_of(Call& call) {
  const Shape shape = call.in(1).shape();
  require(shape.size() > 2 && size_of(call.in(1)) > 0, "its weights need at least three axes");
  Wholes kernel(shape.begin() + 2, shape.end());
  require(call.list("kernel_shape").value_or(kernel) == kernel,
          "`kernel_shape` is not that of the weights");
  return kernel;
}

void conv(Call& call) {
  const Sweeps sweeps = settled_sweeps(call, kernel_of(call), false);
  const int64_t channels = call.in(0).extent(1);
  require(channels % call.in(1).extent(1) == 0 &&
              channels / call.in(1).extent(1) == call.whole("group", 1),
          "its weights do not fit the channels of its input");
  call.give(convolved(call.in(0), call.in(1), call.maybe(2), sweeps));
}

/// A convolution, with the weights turned round, of the input spread out by the strides.
void conv_transpose(Call& call) {
  Sweeps sweeps = read_sweeps(call, kernel_of(call));
  const Wholes extra = per_axis(call, "output_padding", sweeps.size(), 0);
  const auto wanted = call.list("output_shape");
  const std::string automatic = call.text("auto_pad", "NOTSET");
  const int64_t groups = call.whole("group", 1);
  Expr x = call.in(0);
  Expr weights = call.in(1);
  require(groups > 0 && weights.extent(0) == x.extent(1) &&
              (!wanted || wanted->size() == sweeps.size()),
          "its weights or its output's shape do not fit its input");
  Shape turned = weights.shape();
  turned[0] = element_count({groups, weights.extent(1)});
  turned[1] = -1;
  weights =
      reshape(transpose(reshape(weights, {groups, x.extent(1) / groups, weights.extent(1), -1}),
                        {0, 2, 1, 3}),
              turned);
  for (int i = 0; i < std::ssize(sweeps); ++i) {
    Slide& slide = sweeps[i].slide;
    const int64_t extent = x.extent(2 + i);
    const int64_t whole = (extent - 1) * slide.stride + sweeps[i].reach() + extra[i];
    if (wanted || automatic.starts_with("SAME"))
      share_padding(slide, whole - (wanted ? (*wanted)[i] : extent * slide.stride),
                    automatic == "SAME_UPPER");
    require(slide.pad_before >= 0, "its output is larger than the windows reach");
    const int64_t rim = sweeps[i].reach() - 1;
    x = padded(spread(x, 2 + i, 0, 0, slide.stride), 2 + i, rim - slide.pad_before,
               rim - slide.pad_after + extra[i]);
    weights = slice(weights, 2 + i, slide.size - 1, slide.size, -1);
    slide = {slide.size};
  }
  call.give(convolved(x, weights, call.maybe(2), sweeps));
}

Sweeps pool_sweeps(Call& call) {
  return settled_sweeps(call, call.list("kernel_shape").value_or(Wholes()),
                        call.whole("ceil_mode", 0) != 0);
}

void pool_maximum(Call& call) {
  call.attribute("storage_order");
  const Sweeps sweeps = pool_sweeps(call);
  if (const auto window = as_window(sweeps);
      window && int64_t{window->rows.size} * window->columns.size <= 256)
    return call.give(
        on_images(call.in(0), [&](const Expr& images) { return max_pool(images, *window); }));
  call.give(without(highest(patches(call.in(0), sweeps, -INFINITY), {2}), {2}));
}

void pool_average(Call& call) {
  const Expr x = call.in(0);
  const Sweeps sweeps = pool_sweeps(call);
  const bool counts_padding = call.whole("count_include_pad", 0) != 0;
  const auto totals = [](const Expr& of, const Sweeps& over) {
    return without(sum(patches(of, over, 0), {2}), {2});
  };
  // A window's cells are a product over the axes, so each axis is counted alone.
  Expr inside = 1;
  Expr counted = 1;
  for (int i = 0; i < std::ssize(sweeps); ++i) {
    const Slide& slide = sweeps[i].slide;
    Shape along(rank_of(x), 1);
    along[2 + i] = -1;
    const auto cells = [&](int64_t extent, const Sweep& sweep) {
      return reshape(totals(filled({1, 1, extent}, 1), {sweep}), along);
    };
    inside = inside * cells(x.extent(2 + i), sweeps[i]);
    counted =
        counted * cells(x.extent(2 + i) + slide.pad_before + slide.pad_after - sweeps[i].overhang,
                        {{slide.size, slide.stride, 0, sweeps[i].overhang}, sweeps[i].dilation});
  }
  const auto window = as_window(sweeps);
  if (!window) return call.give(totals(x, sweeps) / (counts_padding ? counted : inside));
  const Expr means = on_images(x, [&](const Expr& images) { return avg_pool(images, *window); });
  call.give(counts_padding && numbers_of(inside) != numbers_of(counted) ? means * (inside / counted)
                                                                        : means);
}

}  // namespace

void add_windows(Operators& table) {
  table["Conv"] = conv;
  table["ConvTranspose"] = conv_transpose;
  table["MaxPool"] = pool_maximum;
  table["AveragePool"] = pool_average;
}

}  // namespace troupe::onnx
