#include "runtime/onnx/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/core/checksum.h"
#include "runtime/core/error.h"

namespace troupe::onnx {
namespace {

const std::map<Element, std::string> kNpyNames{
    {Element::f32, "<f4"}, {Element::u8, "|u1"},  {Element::i8, "|i1"},  {Element::u16, "<u2"},
    {Element::i16, "<i2"}, {Element::i32, "<i4"}, {Element::i64, "<i8"}, {Element::boolean, "|b1"},
    {Element::f16, "<f2"}, {Element::f64, "<f8"}, {Element::u32, "<u4"}, {Element::u64, "<u8"},
    {Element::bf16, ""}};

}  // namespace

Element element_of(int64_t number) {
  for (const auto& entry : kNpyNames) {
    if (static_cast<int64_t>(entry.first) == number) return entry.first;
  }
  throw InputError("tensors of {} are not supported",
                   number == 8 ? "strings" : fmt::format("type {}", number));
}

bool is_float(Element type) { return type == Element::bf16 || kNpyNames.at(type)[1] == 'f'; }

std::string npy_name(Element type) { return kNpyNames.at(type); }

void require_float_range(double number, const std::string& holder) {
  if (std::isfinite(number) && std::fabs(number) > std::numeric_limits<float>::max())
    throw InputError("{} holds {}, which is beyond fp32, in which Troupe computes", holder, number);
}

std::string Signature::shape_text() const {
  std::vector<std::string> extents;
  for (const int64_t extent : shape.value_or(Shape()))
    extents.push_back(extent == kAny ? "?" : std::to_string(extent));
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

bool is_moderate(const Literal& literal) {
  return std::ranges::all_of(literal.floats.as<const float>(),
                             [](float number) { return std::fabs(number) < 1e30F; });
}

Fitting fitting_of(const Shape& batch, const Signature& input) {
  if (!input.shape || (input.shape->empty() && batch.empty())) return {false, batch};
  Shape wanted = *input.shape;
  if (!wanted.empty() && !batch.empty()) {
    wanted[0] = batch[0];
    const auto fits = [&](const Shape& shape) {
      return std::ranges::equal(shape, wanted, [](int64_t extent, int64_t asked) {
        return asked == Signature::kAny || asked == extent;
      });
    };
    const auto long_axes = [](Shape extents) {
      extents.erase(std::remove(extents.begin() + 1, extents.end(), 1), extents.end());
      return extents;
    };
    Shape images = batch;
    images.resize(std::max<size_t>(batch.size(), 4), 1);
    for (const Shape& shape : {batch, images}) {
      if (fits(shape)) return {false, shape};
    }
    const Shape moved{images[0], images[3], images[1], images[2]};
    if (images.size() == 4 && fits(moved)) return {images[3] > 1, moved};
    for (const Shape& shape :
         {long_axes(batch), {batch[0], element_count({batch.begin() + 1, batch.end()})}}) {
      if (fits(shape)) return {false, shape};
    }
    if (long_axes(wanted) == long_axes(batch)) return {false, wanted};
  }
  throw InputError("the model's input `{}` is {}, with any number of samples, but it is given {}",
                   input.name, input.shape_text(), to_string(batch));
}

uint64_t Model::digest() const {
  RunningChecksum sum;
  const auto add = [&](const auto& items) { sum.add(std::as_bytes(std::span(items))); };
  const auto add_literal = [&](const Literal& literal) {
    add(literal.shape);
    add(literal.floats.as<float>());
    add(literal.wholes);
  };
  for (const Operation& operation : body.operations) {
    add(fmt::format("{}({})->{};", operation.type, fmt::join(operation.inputs, ","),
                    fmt::join(operation.outputs, ",")));
    for (const auto& [name, attribute] : operation.attributes) {
      add(name + attribute.text);
      add(attribute.numbers);
      if (attribute.literal) add_literal(*attribute.literal);
    }
  }
  for (const auto& [name, literal] : body.initializers) {
    add(name);
    add_literal(literal);
  }
  return sum.value();
}

}  // namespace troupe::onnx
