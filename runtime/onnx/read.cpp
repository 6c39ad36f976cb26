// From protobuf messages to a Model.

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "runtime/core/error.h"
#include "runtime/onnx/operators/call.h"
#include "runtime/onnx/proto.h"

namespace troupe::onnx {
namespace {

constexpr int kOldestOpset = 1;
constexpr int kNewestOpset = 29;
constexpr int kMaxOperations = 100'000;
constexpr int kMaxRank = 12;

Shape checked(Shape shape, int64_t least) {
  if (shape.size() > kMaxRank ||
      std::ranges::any_of(shape, [&](int64_t extent) { return extent < least; }))
    throw InputError("a tensor cannot have the shape {}", to_string(shape));
  return shape;
}

/// The elements are `Stored` in the raw data, or else in `field`.
template <class Number, class Stored>
std::vector<Number> numbers_in(const proto::TensorProto& tensor, size_t count, const auto& field) {
  const std::string& raw = tensor.raw_data();
  if (tensor.has_raw_data() ? raw.size() != count * sizeof(Stored)
                            : std::cmp_not_equal(field.size(), count))
    throw InputError("`{}` does not hold the {} numbers of its shape", tensor.name(), count);
  std::vector<Number> numbers(count);
  for (size_t i = 0; i < count; ++i) {
    Stored stored;
    // In a field, a small type lies in the low bytes of a larger one.
    const void* from = tensor.has_raw_data() ? static_cast<const void*>(&raw[i * sizeof stored])
                                             : field.data() + i;
    std::memcpy(static_cast<void*>(&stored), from, sizeof stored);
    numbers[i] = static_cast<Number>(stored);
    if constexpr (std::is_same_v<Stored, double>) require_float_range(stored, tensor.name());
  }
  return numbers;
}

Literal read_literal(const proto::TensorProto& tensor) {
  Literal literal{element_of(tensor.data_type()),
                  checked({tensor.dims().begin(), tensor.dims().end()}, 0)};
  const size_t count = element_count(literal.shape);
  const auto floats = [&]<class Stored>(Stored, const auto& field) {
    literal.floats = Buffer::holding(numbers_in<float, Stored>(tensor, count, field));
  };
  const auto wholes = [&]<class Stored>(Stored, const auto& field) {
    literal.wholes = numbers_in<double, Stored>(tensor, count, field);
  };
  switch (literal.type) {
    case Element::f32: floats(float{}, tensor.float_data()); break;
    case Element::f64: floats(double{}, tensor.double_data()); break;
    case Element::f16: floats(_Float16{}, tensor.int32_data()); break;
    case Element::bf16: floats(BFloat16{}, tensor.int32_data()); break;
    case Element::boolean:
    case Element::u8: wholes(uint8_t{}, tensor.int32_data()); break;
    case Element::i8: wholes(int8_t{}, tensor.int32_data()); break;
    case Element::u16: wholes(uint16_t{}, tensor.int32_data()); break;
    case Element::i16: wholes(int16_t{}, tensor.int32_data()); break;
    case Element::i32: wholes(int32_t{}, tensor.int32_data()); break;
    case Element::i64: wholes(int64_t{}, tensor.int64_data()); break;
    case Element::u32: wholes(uint32_t{}, tensor.uint64_data()); break;
    case Element::u64: wholes(uint64_t{}, tensor.uint64_data()); break;
  }
  return literal;
}

Signature read_signature(const proto::ValueInfoProto& info) {
  if (!info.type().has_tensor_type()) throw InputError("`{}` is not a tensor", info.name());
  const auto& tensor = info.type().tensor_type();
  Signature signature{info.name(), element_of(tensor.elem_type())};
  if (!tensor.has_shape()) return signature;
  Shape shape;
  for (const auto& axis : tensor.shape().dim())
    shape.push_back(axis.has_dim_value() ? axis.dim_value() : Signature::kAny);
  signature.shape = checked(shape, Signature::kAny);
  return signature;
}

Body read_body(const proto::GraphProto& graph);

Attribute read_attribute(const proto::AttributeProto& from) {
  Attribute attribute{.numbers = {from.floats().begin(), from.floats().end()}, .text = from.s()};
  attribute.numbers.append_range(from.ints());
  // Some writers leave out a field that is zero.
  if (from.has_f() || from.type() == proto::AttributeProto::FLOAT) attribute.numbers = {from.f()};
  if (from.has_i() || from.type() == proto::AttributeProto::INT)
    attribute.numbers = {static_cast<double>(from.i())};
  if (from.has_t()) attribute.literal = read_literal(from.t());
  if (from.has_g()) attribute.body = std::make_shared<Body>(read_body(from.g()));
  return attribute;
}

Body read_body(const proto::GraphProto& graph) {
  if (graph.node_size() > kMaxOperations)
    throw InputError("it is past the limit of {} nodes", kMaxOperations);
  if (graph.sparse_initializer_size() > 0) throw InputError("sparse tensors are not supported");
  Body body;
  for (const proto::TensorProto& tensor : graph.initializer())
    body.initializers[tensor.name()] = read_literal(tensor);
  for (const proto::ValueInfoProto& input : graph.input()) {
    if (!body.initializers.contains(input.name())) body.inputs.push_back(read_signature(input));
  }
  for (const proto::ValueInfoProto& output : graph.output()) body.outputs.push_back(output.name());
  if (body.outputs.empty()) throw InputError("it has no output");
  for (const proto::NodeProto& node : graph.node()) {
    Operation& operation =
        body.operations.emplace_back(Operation{node.op_type(),
                                               {node.input().begin(), node.input().end()},
                                               {node.output().begin(), node.output().end()}});
    for (const proto::AttributeProto& attribute : node.attribute())
      operation.attributes[attribute.name()] = read_attribute(attribute);
  }
  return body;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

void list_unsupported(const proto::GraphProto& graph, std::set<std::string>& names) {
  for (const proto::NodeProto& node : graph.node()) {
    if (!is_standard(node.domain())) names.insert(node.domain() + "." + node.op_type());
    if (is_standard(node.domain()) && !operators().contains(node.op_type()))
      names.insert(node.op_type());
    for (const proto::AttributeProto& attribute : node.attribute())
      list_unsupported(attribute.g(), names);
  }
}

Model model_of(const proto::ModelProto& file, const std::string& origin) try {
  std::set<std::string> unsupported;
  list_unsupported(file.graph(), unsupported);
  if (!unsupported.empty())
    throw InputError("these operators are not supported: {}", fmt::join(unsupported, ", "));
  const auto standard =
      std::ranges::find_if(file.opset_import(), is_standard, &proto::OperatorSetIdProto::domain);
  if (standard == file.opset_import().end()) throw InputError("it is cut off, or names no opset");
  if (standard->version() < kOldestOpset || standard->version() > kNewestOpset)
    throw InputError("it has opset {}, and only {} to {} are supported", standard->version(),
                     kOldestOpset, kNewestOpset);
  return {origin, static_cast<int>(standard->version()), read_body(file.graph()),
          std::ranges::contains(file.metadata_props(), kScalesBytesKey,
                                &proto::StringStringEntryProto::key)};
} catch (const InputError& error) {
  throw InputError("{}: {}", origin, error.what());
}

}  // namespace

Model read_model(const std::filesystem::path& file) { return model_of(read_proto(file), file); }

Model read_training_model(const std::filesystem::path& file, bool is_format_1) {
  const proto::ModelProto message = read_training_proto(file, is_format_1);
  Model model = model_of(message, file);
  model.is_format_1 = is_format_1;
  find_what_learns(message, model);
  return model;
}

Model parse_model(const std::string& bytes, const std::string& origin) {
  proto::ModelProto model;
  if (!model.ParseFromString(bytes)) throw InputError("{}: it is not an ONNX model", origin);
  return model_of(model, origin);
}

}  // namespace troupe::onnx
