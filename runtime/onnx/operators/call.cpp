#include "runtime/onnx/operators/call.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace troupe::onnx {
namespace {

/// Slice says "to the end" with the largest number there is.
int64_t to_whole(double number) {
  require(!std::isnan(number), "a count is not a number");
  return static_cast<int64_t>(std::clamp(number, -0x1p61, 0x1p61));
}

Wholes to_wholes(const std::vector<double>& numbers) {
  Wholes wholes(numbers.size());
  std::ranges::transform(numbers, wholes.begin(), to_whole);
  return wholes;
}

Expr wrapped(const Expr& x, Element type) {
  const std::string name = npy_name(type);
  const double range = std::pow(256, name[2] - '0');
  const double least = name[1] == 'i' ? -range / 2 : 0;
  // A number that has lost its last digits must not pass for a right one.
  const double exact = is_constant(x) ? 0x1p53 : 0x1p24;
  Expr sound = where(abs(x) < exact, x, NAN);
  if (range > exact && least < 0) return sound;
  if (range > exact) return where(sound < 0, NAN, sound);
  return sound - map(Function::floor, {(sound - least) / range}) * range;
}

}  // namespace

const Operators& operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto add :
         {add_arithmetic, add_indexing, add_layers, add_reductions, add_shaping, add_windows})
      add(all);
    return all;
  }();
  return table;
}

const Operand& Call::operand(size_t input) {
  if (!has(input)) throw InputError("its input {} is missing", input);
  read_inputs_.insert(input);
  return importer_.at(operation_.inputs[input]);
}

std::vector<double> Call::numbers(size_t input) {
  if (auto known = numbers_of(in(input))) return *known;
  throw InputError("`{}` must be a constant, since all shapes are fixed", operation_.inputs[input]);
}

double Call::number(size_t input, double usual) {
  const std::vector<double> all = has(input) ? numbers(input) : std::vector{usual};
  if (all.size() != 1) throw InputError("`{}` must be one number", operation_.inputs[input]);
  return all[0];
}

Wholes Call::wholes(size_t input) { return to_wholes(numbers(input)); }

const Attribute* Call::attribute(const std::string& name) {
  read_attributes_.insert(name);
  const auto found = operation_.attributes.find(name);
  return found == operation_.attributes.end() ? nullptr : &found->second;
}

double Call::number(const std::string& name, double usual) {
  const Attribute* given = attribute(name);
  if (given != nullptr && given->numbers.size() != 1)
    throw InputError("`{}` must be one number", name);
  return given != nullptr ? given->numbers[0] : usual;
}

int64_t Call::whole(const std::string& name, int64_t usual) {
  return to_whole(number(name, usual));
}

std::string Call::text(const std::string& name, const std::string& usual) {
  const Attribute* given = attribute(name);
  return given != nullptr ? given->text : usual;
}

std::optional<Wholes> Call::list(const std::string& name, size_t input) {
  if (const Attribute* given = attribute(name)) return to_wholes(given->numbers);
  return has(input) ? std::optional(wholes(input)) : std::nullopt;
}

void Call::check_indices(const Expr& indices, int64_t extent) {
  const std::string name =
      fmt::format("{} `{}`", operation_.type, output_count() > 0 ? operation_.outputs[0] : "");
  if (is_constant(indices)) {
    for (const double index : *numbers_of(indices)) require_index(index, extent, "it");
  }
  importer_.add_index_check({indices, extent, name});
}

void Call::give(const Expr& x, std::optional<Element> type, std::optional<int64_t> outside_batch) {
  const size_t output = given_++;
  if (output >= output_count() || operation_.outputs[output].empty()) return;
  int64_t inherited = 1;
  for (const size_t input : read_inputs_)
    inherited = std::max(inherited, operand(input).outside_batch);
  importer_.give(operation_.outputs[output],
                 {x, type ? *type : this->type(), outside_batch.value_or(inherited)});
}

void Call::give_number(const Expr& x, std::optional<Element> type) {
  const Element result = type ? *type : this->type();
  give(is_float(result) ? x : wrapped(truncated(x), result), result);
}

void Call::finish() {
  for (const auto& entry : operation_.attributes) {
    if (!read_attributes_.contains(entry.first))
      throw InputError("its attribute `{}` is not supported", entry.first);
  }
  for (size_t input = 0; input < input_count(); ++input) {
    if (has(input) && !read_inputs_.contains(input))
      throw InputError("its input `{}` is not supported", operation_.inputs[input]);
  }
  for (size_t output = given_; output < output_count(); ++output) {
    if (!operation_.outputs[output].empty())
      throw InputError("its output `{}` is not supported", operation_.outputs[output]);
  }
}

void require(bool holds, std::string_view problem) {
  if (!holds) throw InputError("{}", problem);
}

Expr equal(const Expr& a, const Expr& b) { return map(Function::equal, {a, b}); }

Expr truncated(const Expr& x) {
  const Expr size = map(Function::floor, {abs(widened(x))});
  return where(x < 0, -size, size);
}

Expr counting(int64_t count, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = count;
  std::vector<double> numbers = *numbers_of(filled(shape, 0));
  std::ranges::iota(numbers, 0);
  return {shape, std::move(numbers)};
}

std::vector<int> axes_of(const Expr& x, const Wholes& axes) {
  std::vector<int> result;
  result.reserve(axes.size());
  for (const int64_t axis : axes) result.push_back(axis_of(x, axis));
  return result;
}

std::vector<int> axes_from(const Expr& x, int first) {
  const Order all = natural_order(rank_of(x));
  return {all.begin() + std::min(first, rank_of(x)), all.end()};
}

Expr without(const Expr& x, const std::vector<int>& axes) {
  Shape shape;
  for (int axis = 0; axis < rank_of(x); ++axis) {
    if (!std::ranges::contains(axes, axis)) shape.push_back(x.extent(axis));
  }
  return reshape(x, shape);
}

Expr padded(const Expr& x, int axis, int64_t before, int64_t after, double fill) {
  const int64_t kept = x.extent(axis) + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  const Expr core = slice(x, axis, std::max<int64_t>(-before, 0), kept);
  before = std::max<int64_t>(before, 0);
  after = std::max<int64_t>(after, 0);
  Expr framed = spread(core, axis, before, after);
  if (fill == 0 || before + after == 0) return framed;
  const Expr places = counting(framed.extent(axis), axis, rank_of(x));
  return where(map(Function::inside, {places, before - 1.0, 1.0 * (before + kept)}), framed, fill);
}

Expr gather_elements(const Expr& x, const Expr& indices, int axis) {
  require(rank_of(indices) == rank_of(x), "the indices must have as many axes as the data");
  const double extent = x.extent(axis);
  const Expr own = where(map(Function::inside, {indices, -extent - 1, extent}),
                         indices + (indices < 0) * extent, NAN);
  Expr others = 0;
  for (int other = 0; other < rank_of(x); ++other) {
    if (other == axis) continue;
    require(indices.extent(other) <= x.extent(other), "the indices reach beyond the data");
    others =
        others + counting(indices.extent(other), other, rank_of(x)) * Slabs(x.shape(), other).inner;
  }
  return take(reshape(x, {-1}), own * Slabs(x.shape(), axis).inner + others);
}

}  // namespace troupe::onnx
