// The operators that make tensors, or give them another shape.

#include <cmath>

#include "runtime/core/arithmetic.h"
#include "runtime/onnx/operators/call.h"

namespace troupe::onnx {
namespace {

Expr vector_of(const Shape& numbers) {
  return {{std::ssize(numbers)}, {numbers.begin(), numbers.end()}};
}

void make_constant(Call& call) {
  if (const Attribute* value = call.attribute("value"); value != nullptr && value->literal)
    return call.give(constant_of(*value->literal), value->literal->type);
  for (const std::string name : {"value_float", "value_floats", "value_int", "value_ints"}) {
    const Attribute* value = call.attribute(name);
    if (value == nullptr) continue;
    call.give({name.ends_with('s') ? Shape{std::ssize(value->numbers)} : Shape(), value->numbers},
              name.starts_with("value_int") ? Element::i64 : Element::f32);
  }
}

void fill_shape(Call& call) {
  const Attribute* value = call.attribute("value");
  if (value == nullptr) return call.give(filled(call.wholes(0), 0), Element::f32);
  require(value->literal && element_count(value->literal->shape) == 1,
          "`value` must be one number");
  call.give(filled(call.wholes(0), numbers_of(constant_of(*value->literal))->at(0)),
            value->literal->type);
}

void make_range(Call& call) {
  call.attribute("stash_type");
  const double start = call.number(0, 0);
  const double step = call.number(2, 1);
  const double count = std::ceil((call.number(1, 0) - start) / step);
  require(std::isfinite(count), "it has no end");
  call.give(counting(std::clamp(count, 0.0, 0x1p50)) * step + start);
}

void tell_shape(Call& call) {
  const Shape shape = call.in(0).shape();
  const auto place = [&](const char* name, int64_t usual) {
    const int64_t given = call.whole(name, usual);
    return std::clamp<int64_t>(given < 0 ? given + std::ssize(shape) : given, 0, shape.size());
  };
  const int64_t start = place("start", 0);
  call.give(vector_of({shape.begin() + start,
                       shape.begin() + std::max(place("end", shape.size()), start)}),
            Element::i64);
}

/// The axis in which a tensor is larger or smaller than at the model's own batch size.
std::optional<int> batch_axis(Call& call, size_t input) {
  const auto& rebatch = call.importer().rebatch();
  if (!rebatch || !rebatch->shapes->contains(call.operation().inputs[input])) return {};
  const Shape& before = rebatch->shapes->at(call.operation().inputs[input]);
  const Shape now = call.in(input).shape();
  const auto differing = std::ranges::mismatch(before, now).in1;
  return differing == before.end() || before.size() != now.size()
             ? std::nullopt
             : std::optional<int>(differing - before.begin());
}

/// The batch stays at its place among the elements. A batch of one may seem to fit several axes,
/// and is then taken to be an axis of its own, or else the outer part of one that is not the last.
void reshape_for_batch(Call& call, int axis) {
  const auto& [from, to, shapes] = *call.importer().rebatch();
  const int64_t outside =
      Slabs(shapes->at(call.operation().inputs[0]), axis).outer * call.operand(0).outside_batch;
  Shape shape = shapes->at(call.operation().outputs.at(0));
  std::optional<int> chosen;
  for (int candidate = 0; candidate < std::ssize(shape); ++candidate) {
    const int64_t outer = Slabs(shape, candidate).outer;
    if (outer == 0 || outside % outer != 0 || outside == 0 ||
        shape[candidate] % (outside / outer * from) != 0)
      continue;
    if (!chosen ||
        (shape[*chosen] != from && (candidate + 1 < std::ssize(shape) || shape[candidate] == from)))
      chosen = candidate;
  }
  require(chosen.has_value(), "it mixes the samples of a batch");
  shape[*chosen] = shape[*chosen] / from * to;
  call.give(reshape(call.in(0), shape), {}, outside / Slabs(shape, *chosen).outer);
}

void reshape_input(Call& call) {
  const Expr x = call.in(0);
  Shape shape = call.wholes(1);
  const bool copies_zeros = call.whole("allowzero", 0) == 0;
  if (const auto axis = batch_axis(call, 0)) return reshape_for_batch(call, *axis);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && copies_zeros) shape[axis] = x.extent(axis);
  }
  call.give(reshape(x, shape));
}

void flatten_input(Call& call) {
  const Expr x = call.in(0);
  const int axis = call.whole("axis", 1) == rank_of(x) ? rank_of(x) : call.axis(1);
  const Slabs slabs(x.shape(), axis, 0);
  call.give(reshape(x, {slabs.outer, slabs.inner}));
}

void squeeze(Call& call) {
  const Expr x = call.in(0);
  std::vector<int> axes = axes_from(x, 0);
  std::erase_if(axes, [&](int axis) { return x.extent(axis) != 1; });
  const auto named = call.list("axes", 1);
  call.give(without(x, named ? axes_of(x, *named) : axes));
}

void unsqueeze(Call& call) {
  Shape shape = call.in(0).shape();
  const Wholes named = call.list("axes", 1).value_or(Wholes());
  std::vector<int> axes = axes_of(filled(Shape(shape.size() + named.size(), 1), 0), named);
  std::ranges::sort(axes);
  require(std::ranges::adjacent_find(axes) == axes.end(), "it names an axis twice");
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  call.give(reshape(call.in(0), shape));
}

void transpose_input(Call& call) {
  const Expr x = call.in(0);
  std::vector<int> reversed = axes_from(x, 0);
  std::ranges::reverse(reversed);
  const auto order = call.list("perm");
  call.give(transpose(x, order ? axes_of(x, *order) : reversed));
}

void join(Call& call) {
  std::vector<Expr> parts;
  parts.reserve(call.input_count());
  for (size_t input = 0; input < call.input_count(); ++input) parts.push_back(call.in(input));
  // A class token was repeated for a batch of one.
  for (size_t input = 0; input < parts.size(); ++input) {
    const auto axis = batch_axis(call, input);
    for (Expr& part : parts) {
      if (!axis || *axis == call.axis(1) || part.extent(*axis) != 1) continue;
      Shape shape = part.shape();
      shape[*axis] = parts[input].extent(*axis);
      part = broadcast_to(part, shape);
    }
  }
  call.give(concat(parts, call.axis(1)));
}

void split(Call& call) {
  const Expr x = call.in(0);
  const int axis = call.axis(0);
  const int64_t parts = call.output_count();
  const auto sizes = call.list("split", 1);
  require(parts > 0 && call.whole("num_outputs", parts) == parts &&
              (!sizes || std::ssize(*sizes) == parts),
          "it needs a size for each output");
  int64_t first = 0;
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t size =
        sizes ? (*sizes)[part] : std::min(ceil_div(x.extent(axis), parts), x.extent(axis) - first);
    call.give(slice(x, axis, first, size));
    first += size;
  }
}

void tile(Call& call) {
  const Expr x = call.in(0);
  const Wholes repeats = call.wholes(1);
  require(std::ssize(repeats) == rank_of(x), "it needs a count for each axis");
  Shape apart;
  Shape repeated;
  Shape joined;
  for (int axis = 0; axis < rank_of(x); ++axis) {
    apart.insert(apart.end(), {1, x.extent(axis)});
    repeated.insert(repeated.end(), {repeats[axis], x.extent(axis)});
    joined.push_back(element_count({repeats[axis], x.extent(axis)}));
  }
  call.give(reshape(broadcast_to(reshape(x, apart), repeated), joined));
}

void shuffle_pixels(Call& call, bool to_space) {
  const Expr x = call.in(0);
  const int64_t b = call.whole("blocksize", 0);
  const std::string mode = call.text("mode", "DCR");
  require(rank_of(x) == 4 && b > 0 && b < 1 << 16 && (mode == "DCR" || mode == "CRD"),
          "it needs images, a block size and a known mode");
  const auto [n, c, h, w] = std::array{x.extent(0), x.extent(1), x.extent(2), x.extent(3)};
  const Order order = mode == "DCR" ? Order{0, 3, 4, 1, 5, 2} : Order{0, 1, 4, 2, 5, 3};
  if (!to_space)
    return call.give(reshape(transpose(reshape(x, {n, c, h / b, b, w / b, b}), inverse_of(order)),
                             {n, -1, h / b, w / b}));
  const Shape blocks = mode == "DCR" ? Shape{n, b, b, -1, h, w} : Shape{n, -1, b, b, h, w};
  call.give(reshape(transpose(reshape(x, blocks), order), {n, -1, h * b, w * b}));
}

void choose_branch(Call& call) {
  const Attribute* then = call.attribute("then_branch");
  const Attribute* otherwise = call.attribute("else_branch");
  require(then != nullptr && then->body && otherwise != nullptr && otherwise->body,
          "it needs two branches");
  for (const Operand& output :
       call.importer().run(*(call.number(0, 0) != 0 ? then : otherwise)->body))
    call.give(output.x, output.type);
}

}  // namespace

void add_shaping(Operators& table) {
  table["Constant"] = make_constant;
  table["ConstantOfShape"] = fill_shape;
  table["Range"] = make_range;
  table["Shape"] = tell_shape;
  table["Size"] = [](Call& call) { call.give(size_of(call.in(0)), Element::i64); };
  table["Reshape"] = reshape_input;
  table["Flatten"] = flatten_input;
  table["Squeeze"] = squeeze;
  table["Unsqueeze"] = unsqueeze;
  table["Transpose"] = transpose_input;
  table["Concat"] = join;
  table["Split"] = split;
  table["Expand"] = [](Call& call) {
    call.give(broadcast_to(call.in(0), broadcast_shape(call.in(0).shape(), call.wholes(1))));
  };
  table["Tile"] = tile;
  table["DepthToSpace"] = [](Call& call) { shuffle_pixels(call, true); };
  table["SpaceToDepth"] = [](Call& call) { shuffle_pixels(call, false); };
  table["If"] = choose_branch;
}

}  // namespace troupe::onnx
