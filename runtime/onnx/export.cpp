#include "runtime/onnx/export.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "runtime/core/error.h"
#include "runtime/onnx/proto.h"

namespace troupe::onnx {
namespace {

constexpr int kOpset = 17;
constexpr int kIrVersion = 8;
/// The graph is built for two batch sizes. What differs between them depends on the batch.
constexpr int64_t kBatch = 5;

using Name = std::string;
using Wholes = std::vector<int64_t>;
using Attributes = std::map<std::string, std::variant<int64_t, float, Wholes>>;

/// Adds nodes and constants to an ONNX graph.
class Writer {
 public:
  explicit Writer(proto::GraphProto& graph) : graph_(graph) {}

  Name node(const std::string& type, const std::vector<Name>& inputs,
            const Attributes& attributes = {}, const Name& output = "") {
    proto::NodeProto& node = *graph_.add_node();
    node.set_op_type(type);
    for (const Name& input : inputs) node.add_input(input);
    node.add_output(output.empty() ? fmt::format("/{}_{}", type, graph_.node_size()) : output);
    for (const auto& [name, value] : attributes) {
      proto::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(std::array{proto::AttributeProto::INT, proto::AttributeProto::FLOAT,
                                    proto::AttributeProto::INTS}
                             .at(value.index()));
      if (const auto* whole = std::get_if<int64_t>(&value)) attribute.set_i(*whole);
      if (const auto* number = std::get_if<float>(&value)) attribute.set_f(*number);
      if (const auto* list = std::get_if<Wholes>(&value))
        attribute.mutable_ints()->Add(list->begin(), list->end());
    }
    return node.output(0);
  }

  Name parameter(const Name& name, const Shape& shape, std::span<const float> numbers) {
    fill(*graph_.add_initializer(), shape, numbers).set_name(name);
    return name;
  }
  /// A node, so that it is not taken for a parameter if the file is trained further.
  template <class T>
  Name constant(const Shape& shape, std::span<const T> numbers) {
    const Name name = node("Constant", {});
    proto::AttributeProto& value = *graph_.mutable_node()->rbegin()->add_attribute();
    value.set_name("value");
    value.set_type(proto::AttributeProto::TENSOR);
    fill(*value.mutable_t(), shape, numbers);
    return name;
  }
  Name number(float value) { return constant<float>({}, {&value, 1}); }
  Name wholes(const Wholes& values) { return constant<int64_t>({std::ssize(values)}, values); }
  Name cast(const Name& x, Element type) {
    return node("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
  }
  Name times(const Name& x, float factor) {
    return factor == 1 ? x : node("Mul", {x, number(factor)});
  }
  Name transposed(const Name& x, const Wholes& order) {
    return std::ranges::is_sorted(order) ? x : node("Transpose", {x}, {{"perm", order}});
  }
  Name sum(const Name& x, const Wholes& axes) { return node("ReduceSum", {x, wholes(axes)}); }

 private:
  template <class T>
  static proto::TensorProto& fill(proto::TensorProto& tensor, const Shape& shape,
                                  std::span<const T> numbers) {
    tensor.set_data_type(std::is_same_v<T, float> ? proto::TensorProto::FLOAT
                                                  : proto::TensorProto::INT64);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.set_raw_data(numbers.data(), numbers.size_bytes());
    return tensor;
  }

  proto::GraphProto& graph_;
};

/// Writes one of our nodes, whose inputs have the names `in`.
struct Translation {
  Writer& to;
  const Graph& graph;
  const Graph& larger;  ///< For one more sample.
  const Node& node;
  const Node& twin;
  std::vector<Name> in;
  Name samples;

  const Shape& shape() const { return graph.type(node.outputs[0]).shape; }
  const Shape& shape_in(size_t input) const { return graph.type(node.inputs[input]).shape; }

  /// The output's shape, computed from the batch size where it depends on that.
  Name shape_vector() const {
    Wholes slopes = larger.type(twin.outputs[0]).shape;
    Wholes rests = shape();
    for (size_t axis = 0; axis < rests.size(); ++axis) {
      slopes[axis] -= rests[axis];
      rests[axis] -= slopes[axis] * kBatch;
    }
    if (rests == shape()) return to.wholes(rests);
    const Name batch = to.node("Shape", {samples}, {{"end", int64_t{1}}});
    return to.node("Add", {to.node("Mul", {batch, to.wholes(slopes)}), to.wholes(rests)});
  }

  Name on_images(const char* type, const Window& window, std::vector<Name> inputs) const {
    const auto& [rows, columns] = window;
    Attributes attributes{
        {"kernel_shape", Wholes{rows.size, columns.size}},
        {"strides", Wholes{rows.stride, columns.stride}},
        {"pads", Wholes{rows.pad_before, columns.pad_before, rows.pad_after, columns.pad_after}}};
    inputs[0] = to.transposed(inputs[0], {0, 3, 1, 2});
    if (inputs.size() > 1) {
      inputs[1] = to.transposed(inputs[1], {3, 2, 0, 1});
      attributes["group"] = shape_in(0)[3] / shape_in(1)[2];
    }
    return to.transposed(to.node(type, inputs, attributes), {0, 2, 3, 1});
  }

  Name operator()(const Conv& op) const { return on_images("Conv", op.window, in); }
  Name operator()(const MaxPool& op) const { return on_images("MaxPool", op.window, in); }
  Name operator()(const AveragePool& op) const { return on_images("AveragePool", op.window, in); }
  Name operator()(const Add& /*op*/) const { return to.node("Add", in); }
  Name operator()(const Cast& op) const { return to.times(in[0], op.factor); }
  Name operator()(const Take& op) const {
    return to.node("Gather", {in[0], to.cast(in[1], Element::i64)}, {{"axis", int64_t{op.axis}}});
  }
  Name operator()(const MatMul& op) const {
    return to.node("Gemm", in,
                   {{"transA", int64_t{op.transpose_a}}, {"transB", int64_t{op.transpose_b}}});
  }
  Name operator()(const BatchMatMul& op) const {
    const auto factor = [&](size_t input, bool is_turned) {
      return is_turned ? to.transposed(in[input], {0, 2, 1}) : in[input];
    };
    return to.node("MatMul", {factor(0, op.transpose_a), factor(1, op.transpose_b)});
  }

  Name operator()(const Constant& op) const {
    if (!std::ranges::equal(op.numbers.as<uint32_t>(),
                            std::get<Constant>(twin.op).numbers.as<uint32_t>()))
      throw InputError("a constant of the model depends on the batch size");
    return to.constant<float>(shape(), op.numbers.as<float>());
  }

  Name operator()(const Reshape& /*op*/) const {
    Wholes extents = shape();
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      if (larger.type(twin.outputs[0]).shape[axis] != extents[axis]) extents[axis] = -1;
    }
    return to.node("Reshape", {in[0], std::ranges::count(extents, -1) > 1 ? shape_vector()
                                                                          : to.wholes(extents)});
  }

  Name operator()(const Activate& op) const {
    const Name& x = in[0];
    if (op.kind == Activation::silu) return to.node("Mul", {x, to.node("Sigmoid", in)});
    if (op.kind != Activation::gelu)
      return to.node(std::array{"Identity", "Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh"}.at(
                         std::to_underlying(op.kind)),
                     in);
    const Name cumulative = to.node(
        "Add", {to.node("Erf", {to.times(x, 1 / std::numbers::sqrt2_v<float>)}), to.number(1)});
    return to.times(to.node("Mul", {x, cumulative}), 0.5F);
  }

  Name operator()(const Normalize& op) const {
    const auto rank = std::ssize(shape());
    Wholes forth{0, rank - 1};
    Wholes back{0};
    for (int64_t axis = 1; axis < rank - 1; ++axis) {
      forth.push_back(axis);
      back.push_back(axis + 1);
    }
    back.push_back(1);
    std::vector<Name> inputs = in;
    inputs[0] = to.transposed(in[0], forth);
    return to.transposed(to.node("BatchNormalization", inputs, {{"epsilon", op.epsilon}}), back);
  }

  Name operator()(const UnitRows& op) const {
    const Name length = to.node("Sqrt", {to.sum(to.node("Mul", {in[0], in[0]}), {1})});
    return to.times(to.node("Div", {in[0], to.node("Max", {length, to.number(1e-20F)})}),
                    op.length);
  }

  Name operator()(const PairDots& op) const {
    const Name row = to.node("Slice", {in[0], to.wholes({0}),
                                       to.wholes({int64_t{op.count} * op.width}), to.wholes({1})});
    const Name total = to.node(
        "Flatten", {to.sum(to.node("Reshape", {row, to.wholes({-1, op.count, op.width})}), {1})});
    const auto squares = [&](const Name& x) { return to.sum(to.node("Mul", {x, x}), {1}); };
    return to.times(to.node("Sub", {squares(total), squares(row)}), 0.5F);
  }

  Name operator()(const Map& op) const {
    if (op.function == Function::select)
      return to.node("Where", {to.cast(in[0], Element::boolean), in[1], in[2]});
    if (op.function == Function::clamp)
      return to.node("Min", {to.node("Max", {in[0], in[1]}), in[2]});
    const Name y =
        to.node(std::array{"Identity", "Exp", "Log", "Sqrt", "Abs", "Floor", "Round", "Erf", "Sin",
                           "Cos", "Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Less", "Equal"}
                    .at(static_cast<size_t>(op.function)),
                in);
    return op.function >= Function::less ? to.cast(y, Element::f32) : y;
  }

  Name operator()(const Reduce& op) const {
    Wholes axes(op.axes);
    std::ranges::iota(axes, op.first_axis);
    if (op.kind == Reduction::sum) return to.sum(in[0], axes);
    return to.node(
        std::array{"", "ReduceProd", "ReduceMin", "ReduceMax"}.at(std::to_underlying(op.kind)), in,
        {{"axes", axes}});
  }

  Name operator()(const View& op) const {
    Name x = in[0];
    Wholes order;
    for (size_t axis = 0; axis < op.strides.size(); ++axis) {
      const auto [source, start, step] = op.strides[axis];
      order.push_back(source);
      if (step == 0 || (step == 1 && shape()[axis] == shape_in(0)[source])) continue;
      if (shape_in(0)[source] != larger.type(twin.inputs[0]).shape[source])
        throw InputError("the model slices its batch");
      const int64_t end = start + step * shape()[axis];
      x = to.node("Slice", {x, to.wholes({start}), to.wholes({end < 0 ? INT64_MIN : end}),
                            to.wholes({source}), to.wholes({step})});
    }
    x = to.transposed(x, order);
    return std::ranges::contains(op.strides, 0, &Stride::step)
               ? to.node("Expand", {x, shape_vector()})
               : x;
  }

  /// Models place parts only to join them.
  Name operator()(const Place& /*op*/) const {
    return to.node("Concat", in,
                   {{"axis", std::ranges::mismatch(shape(), shape_in(0)).in1 - shape().begin()}});
  }

  template <class Other>
  Name operator()(const Other& /*op*/) const {
    throw std::logic_error("only training graphs have this op");
  }
};

void describe(proto::ValueInfoProto& info, const Name& name, const Shape& shape,
              const std::string& batch) {
  info.set_name(name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(proto::TensorProto::FLOAT);
  tensor.mutable_shape()->add_dim()->set_dim_param(batch);
  for (const int64_t extent : std::span(shape).subspan(1))
    tensor.mutable_shape()->add_dim()->set_dim_value(extent);
}

}  // namespace

std::string export_graph(const std::function<ServingGraph(int64_t)>& graph_for,
                         const Layout& layout, const Values& values, bool scales_bytes) {
  ServingGraph serving = graph_for(kBatch);
  Graph& graph = serving.graph;
  Graph larger = graph_for(kBatch + 1).graph;
  graph.prune();
  larger.prune();
  if (!std::ranges::equal(graph.nodes(), larger.nodes(), [](const Node& a, const Node& b) {
        return a.op.index() == b.op.index();
      }))
    throw InputError("the model has other ops for another batch size");

  proto::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("troupe");
  model.add_opset_import()->set_version(kOpset);
  if (scales_bytes) mark_as_scaling_bytes(model);
  proto::GraphProto& out = *model.mutable_graph();
  out.set_name("model");
  Writer writer(out);
  // Each tower has a batch of its own.
  const auto batch_name = [&](size_t index) {
    return serving.outputs.size() > 1 ? serving.outputs[index] + "s" : "batch";
  };
  std::map<Value, Name> names;
  auto parameter = layout.parameters().begin();
  for (const auto& [value, port] : graph.inputs()) {
    const TensorType& type = graph.type(value);
    if (port.slot < std::ssize(kSegments)) {
      names[value] = writer.parameter(
          (parameter++)->name, type.shape,
          values.segments.at(port.slot).slice(port.offset_bytes, type.bytes()).as<float>());
    } else {
      const size_t index = out.input_size();
      describe(*out.add_input(), names[value] = serving.inputs.at(index), type.shape,
               batch_name(index));
    }
  }
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    Translation translation{
        writer, graph, larger, node, larger.nodes()[index], {}, serving.inputs.at(0)};
    for (const Value input : node.inputs) translation.in.push_back(names.at(input));
    names[node.outputs[0]] = std::visit(translation, node.op);
  }
  for (size_t index = 0; index < serving.outputs.size(); ++index) {
    const Value value = graph.outputs()[index].value;
    describe(*out.add_output(),
             writer.node("Identity", {names.at(value)}, {}, serving.outputs[index]),
             graph.type(value).shape, batch_name(index));
  }
  return bytes_of(model);
}

}  // namespace troupe::onnx
