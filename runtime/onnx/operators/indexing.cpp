// The operators that pick, pad or resample elements.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runtime/core/arithmetic.h"
#include "runtime/onnx/operators/call.h"

namespace troupe::onnx {
namespace {

void cut(Call& call) {
  Expr x = call.in(0);
  const Wholes starts = call.list("starts", 1).value_or(Wholes());
  const Wholes ends = call.list("ends", 2).value_or(Wholes());
  const auto named = call.list("axes", 3);
  const std::vector<int> axes = named ? axes_of(x, *named) : natural_order(starts.size());
  const Wholes steps = call.has(4) ? call.wholes(4) : Wholes(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() &&
              steps.size() == starts.size() && !std::ranges::contains(steps, 0),
          "it needs a start, an end and a step for each axis");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t extent = x.extent(axes[i]);
    const int64_t back = steps[i] < 0 ? 1 : 0;
    const auto place = [&](int64_t given, int64_t least) {
      return std::min(std::max(given < 0 ? given + extent : given, least), extent - back);
    };
    const int64_t first = place(starts[i], 0);
    const int64_t length = (place(ends[i], -back) - first) * (1 - 2 * back);
    x = slice(x, axes[i], first, ceil_div(std::max<int64_t>(length, 0), std::abs(steps[i])),
              steps[i]);
  }
  call.give(x);
}

Expr padded_from_within(const Expr& x, int axis, int64_t before, int64_t after,
                        const std::string& mode) {
  const double extent = x.extent(axis);
  const Expr places = counting(extent + before + after) - before;
  const auto modulo = [&](double period) {
    return places - map(Function::floor, {places / period}) * period;
  };
  if (mode == "edge" || extent == 1) return take(x, clamp(places, 0, extent - 1), axis);
  if (mode == "wrap") return take(x, modulo(extent), axis);
  require(mode == "reflect", "its mode is not known");
  return take(x, (extent - 1) - abs(modulo(2 * (extent - 1)) - (extent - 1)), axis);
}

void pad(Call& call) {
  Expr x = call.in(0);
  const Wholes pads = call.list("pads", 1).value_or(Wholes());
  const std::vector<int> axes = call.has(3) ? axes_of(x, call.wholes(3)) : axes_from(x, 0);
  const std::string mode = call.text("mode", "constant");
  const double fill = call.number(2, call.number("value", 0));
  require(pads.size() == 2 * axes.size(), "it needs two counts for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto [before, after] = std::pair{pads[i], pads[axes.size() + i]};
    if (before == 0 && after == 0) continue;
    require(mode == "constant" || std::min(before, after) >= 0,
            "only constant padding can be negative");
    x = mode == "constant" ? padded(x, axes[i], before, after, fill)
                           : padded_from_within(x, axes[i], before, after, mode);
  }
  call.give(x);
}

/// No export keeps an embedding's `padding_idx`, but its row is the only one of zeros. A table that
/// has other uses learns that row through those.
std::optional<int64_t> find_padding_row(Call& call) {
  const Model& model = call.importer().get_model();
  const std::string& name = call.operation().inputs[0];
  const auto is_other_use = [&](const Operation& operation) {
    return operation.type != "Gather" && std::ranges::contains(operation.inputs, name);
  };
  if (model.is_format_1 || !model.learning.contains(name) || rank_of(call.in(0)) != 2 ||
      call.axis(0) != 0 || std::ranges::any_of(model.body.operations, is_other_use))
    return {};
  const std::span numbers = model.body.initializers.at(name).floats.as<const float>();
  std::vector<int64_t> zero_rows;
  for (const auto [row, values] :
       std::views::enumerate(std::views::chunk(numbers, call.in(0).extent(1)))) {
    if (std::ranges::all_of(values, [](float value) { return value == 0; }))
      zero_rows.push_back(row);
  }
  return zero_rows.size() == 1 && call.in(0).extent(0) > 1 ? std::optional(zero_rows[0])
                                                           : std::nullopt;
}

void gather(Call& call) {
  const Expr indices = call.in(1);
  const int64_t extent = call.in(0).extent(call.axis(0));
  call.check_indices(indices, extent);
  const Expr rows = take(call.in(0), indices, call.axis(0));
  const auto padding =
      call.importer().network().is_training() ? find_padding_row(call) : std::nullopt;
  if (!padding) return call.give(rows);
  Shape shape = indices.shape();
  shape.push_back(1);
  const Expr is_padding = equal(indices, *padding) + equal(indices, *padding - extent);
  call.give(where(reshape(is_padding, shape), 0, rows));
}

/// Each row of the result is taken from the data, or else from the updates.
void scatter_by_coordinates(Call& call) {
  const Expr x = call.in(0);
  const int64_t depth = call.in(1).extent(-1);
  require(call.text("reduction", "none") == "none", "only the reduction `none` is supported");
  require(depth > 0 && depth <= rank_of(x), "its indices do not fit the data");
  const Wholes coordinates = call.wholes(1);
  const Slabs slabs(x.shape(), 0, depth);
  std::vector<double> sources = *numbers_of(counting(slabs.count));
  const int64_t update_count = std::ssize(coordinates) / depth;
  for (int64_t update = 0; update < update_count; ++update) {
    int64_t row = 0;
    for (int axis = 0; axis < depth; ++axis) {
      const double index = coordinates[update * depth + axis];
      require_index(index, x.extent(axis), "it");
      row = row * x.extent(axis) + formula::row_named(index, x.extent(axis));
    }
    sources[row] = slabs.count + update;
  }
  Shape shape(x.shape().begin() + depth - 1, x.shape().end());
  const auto as_rows = [&](const Expr& tensor, int64_t count) {
    shape[0] = count;
    return reshape(tensor, shape);
  };
  const std::vector parts{as_rows(x, slabs.count), as_rows(call.in(2), update_count)};
  const Expr indices({slabs.count}, std::move(sources));
  call.give(reshape(take(concat(parts, 0), indices), x.shape()));
}

void gather_by_coordinates(Call& call) {
  const Expr x = call.in(0);
  const Expr indices = call.in(1);
  const int64_t batch = call.whole("batch_dims", 0);
  const int64_t depth = indices.extent(-1);
  require(batch >= 0 && batch < rank_of(indices) && batch + depth <= rank_of(x),
          "its indices do not fit the data");
  Expr place = 0;
  for (int axis = 0; axis < batch + depth; ++axis) {
    const double extent = x.extent(axis);
    const Expr index = axis < batch ? counting(indices.extent(axis), axis, rank_of(indices))
                                    : slice(indices, -1, axis - batch, 1);
    call.check_indices(index, x.extent(axis));
    place = place * extent + where(map(Function::inside, {index, -extent - 1, extent}),
                                   index + (index < 0) * extent, NAN);
  }
  Shape rows(x.shape().begin() + batch + depth, x.shape().end());
  rows.insert(rows.begin(), -1);
  call.give(take(reshape(x, rows), without(place, {rank_of(indices) - 1})));
}

void one_hot(Call& call) {
  Shape shape = call.in(0).shape();
  const int axis = axis_of(filled(Shape(shape.size() + 1, 1), 0), call.whole("axis", -1));
  shape.insert(shape.begin() + axis, 1);
  const Expr indices = reshape(truncated(call.in(0)), shape);
  const Wholes depth = call.wholes(1);
  const std::vector<double> values = call.numbers(2);
  require(depth.size() == 1 && values.size() == 2, "it needs one depth and two values");
  const Expr is_hot =
      equal(indices + (indices < 0) * depth[0], counting(depth[0], axis, shape.size()));
  call.give(where(is_hot, values[1], values[0]), call.operand(2).type);
}

void triangle(Call& call) {
  const Expr x = call.in(0);
  const Expr diagonal =
      counting(x.extent(-1), 1, 2) - counting(x.extent(-2), 0, 2) - call.number(1, 0);
  call.give(where(call.whole("upper", 1) != 0 ? diagonal < 0 : 0 < diagonal, 0, x));
}

struct Resampling {
  std::string mode;
  std::string coordinates;
  std::string rounding;
};

/// Without a `scale`, it is to / from. Dividing by that would put a source that is a whole number
/// just below it. A scale is a float, and so is a quotient by it.
double find_source(const std::string& coordinates, double index, double from, double to,
                   std::optional<double> scale) {
  const auto divide = [&](double position) -> double {
    return scale ? static_cast<float>(position / *scale) : position * from / to;
  };
  if (coordinates == "asymmetric") return divide(index);
  if (coordinates == "tf_half_pixel_for_nn") return divide(index + 0.5);
  if (coordinates == "align_corners") return to > 1 ? index * (from - 1) / (to - 1) : index;
  if (coordinates == "pytorch_half_pixel" && to == 1) return index;
  if (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel")
    return divide(index + 0.5) - 0.5;
  throw InputError("coordinates of the kind `{}` are not supported", coordinates);
}

Expr resampled(const Expr& x, int axis, int64_t to, std::optional<double> scale,
               const Resampling& how) {
  const double last = x.extent(axis) - 1;
  std::vector<double> positions = *numbers_of(counting(to));
  for (double& position : positions)
    position = find_source(how.coordinates, position, last + 1, to, scale);
  const Expr sources = clamp(Expr({to}, std::move(positions)), 0, last);
  const auto floor = [](const Expr& number) { return map(Function::floor, {number}); };
  if (how.mode == "nearest") {
    const double lead = how.rounding.starts_with("round") ? 0.5 : 0;
    const bool floors = how.rounding == "floor" || how.rounding == "round_prefer_ceil";
    return take(x, floors ? floor(sources + lead) : -floor(lead - sources), axis);
  }
  if (how.mode != "linear") throw InputError("the mode `{}` is not supported", how.mode);
  Shape along(rank_of(x), 1);
  along[axis] = to;
  const Expr share = reshape(sources - floor(sources), along);
  return take(x, floor(sources), axis) * (1 - share) +
         take(x, minimum(floor(sources) + 1, last), axis) * share;
}

void resize(Call& call) {
  Expr x = call.in(0);
  const bool is_old = call.opset() < 11;
  const Resampling how{
      call.text("mode", "nearest"),
      call.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel"),
      call.text("nearest_mode", is_old ? "floor" : "round_prefer_floor")};
  // These matter only to the modes that are refused.
  for (const char* name : {"cubic_coeff_a", "exclude_outside", "extrapolation_value"})
    call.attribute(name);
  call.maybe(1);
  require(call.whole("antialias", 0) == 0 &&
              call.text("keep_aspect_ratio_policy", "stretch") == "stretch",
          "antialiasing and keeping the aspect ratio are not supported");
  const auto named = call.list("axes");
  const std::vector<int> axes = named ? axes_of(x, *named) : axes_from(x, 0);
  std::vector<double> scales =
      call.has(is_old ? 1 : 2) ? call.numbers(is_old ? 1 : 2) : std::vector<double>();
  if (const Attribute* given = call.attribute("scales")) scales = given->numbers;
  const Wholes sizes = call.has(3) ? call.wholes(3) : Wholes();
  require(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()),
          "it needs a scale or a size for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const double from = x.extent(axes[i]);
    const double scale = sizes.empty() ? scales[i] : sizes[i] / from;
    require(scale > 0 && scale < 1e9, "its scales must be positive");
    require(!is_old || scale >= 1, "shrinking needs opset 11 or later");
    require(how.coordinates != "align_corners" || !sizes.empty() ||
                from * scale == std::floor(from * scale),
            "programs disagree on aligned corners for a size that is not whole; give it sizes");
    if (scale != 1)
      x = resampled(x, axes[i], sizes.empty() ? static_cast<float>(from * scale) : sizes[i],
                    sizes.empty() ? std::optional(scale) : std::nullopt, how);
  }
  call.give_number(x);
}

}  // namespace

void add_indexing(Operators& table) {
  table["Slice"] = cut;
  table["Pad"] = pad;
  table["Gather"] = gather;
  table["GatherElements"] = [](Call& call) {
    call.check_indices(call.in(1), call.in(0).extent(call.axis(0)));
    call.give(gather_elements(call.in(0), call.in(1), call.axis(0)));
  };
  table["GatherND"] = gather_by_coordinates;
  table["ScatterND"] = scatter_by_coordinates;
  table["OneHot"] = one_hot;
  table["Trilu"] = triangle;
  table["Resize"] = table["Upsample"] = resize;
}

}  // namespace troupe::onnx
