#include <algorithm>

#include "runtime/onnx/proto.h"

namespace troupe::onnx {
namespace {

using NodeList = google::protobuf::RepeatedPtrField<proto::NodeProto>;

proto::NodeProto& append_node(NodeList& nodes, const char* type,
                              const std::vector<std::string>& inputs, const std::string& output) {
  proto::NodeProto& node = *nodes.Add();
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

proto::AttributeProto& add_attribute(proto::NodeProto& node, const char* name,
                                     proto::AttributeProto::AttributeType type) {
  proto::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

/// Dropout of p at the rate 1 - p gives 1 with probability p, and else 0.
void append_mask(NodeList& nodes, const std::string& like, const std::string& probability,
                 const std::string& mask) {
  add_attribute(append_node(nodes, "Cast", {probability}, mask + "/keep"), "to",
                proto::AttributeProto::INT)
      .set_i(proto::TensorProto::FLOAT);
  add_attribute(append_node(nodes, "Constant", {}, mask + "/one"), "value_float",
                proto::AttributeProto::FLOAT)
      .set_f(1);
  append_node(nodes, "Sub", {mask + "/one", mask + "/keep"}, mask + "/rate");
  append_node(nodes, "Shape", {like}, mask + "/shape");
  append_node(nodes, "Expand", {mask + "/keep", mask + "/shape"}, mask + "/expected");
  append_node(nodes, "Dropout", {mask + "/expected", mask + "/rate"}, mask);
}

bool is_standard_uniform(const proto::NodeProto& node) {
  return node.op_type() == "RandomUniformLike" && node.input_size() == 1 &&
         std::ranges::all_of(node.attribute(), [](const proto::AttributeProto& attribute) {
           return (attribute.name() != "low" || attribute.f() == 0) &&
                  (attribute.name() != "high" || attribute.f() == 1);
         });
}

}  // namespace

/// PyTorch writes `bernoulli_(p)` as Cast(Less(RandomUniformLike(x), p)).
void replace_random_masks(proto::GraphProto& graph) {
  if (std::ranges::none_of(graph.node(), is_standard_uniform)) return;
  std::multimap<std::string, proto::NodeProto*> readers;
  for (proto::NodeProto& node : *graph.mutable_node()) {
    for (const std::string& input : node.input()) readers.emplace(input, &node);
  }
  const auto find_only_reader = [&](const proto::NodeProto& node) -> proto::NodeProto* {
    if (node.output_size() != 1 || readers.count(node.output(0)) != 1) return nullptr;
    proto::NodeProto* reader = readers.find(node.output(0))->second;
    return reader->input(0) == node.output(0) ? reader : nullptr;
  };
  NodeList nodes;
  std::map<const proto::NodeProto*, std::string> likes;  // By the Less that is to be replaced.
  for (const proto::NodeProto& node : graph.node()) {
    const proto::NodeProto* less = is_standard_uniform(node) ? find_only_reader(node) : nullptr;
    if (less != nullptr && less->op_type() == "Less" && less->input_size() == 2) {
      const proto::NodeProto* cast = find_only_reader(*less);
      if (cast != nullptr && cast->op_type().starts_with("Cast")) {
        likes[less] = node.input(0);
        continue;
      }
    }
    if (!likes.contains(&node)) {
      *nodes.Add() = node;
      continue;
    }
    // The file may declare the old name as boolean.
    const std::string mask = node.output(0) + "/mask";
    append_mask(nodes, likes[&node], node.input(1), mask);
    find_only_reader(node)->set_input(0, mask);
  }
  graph.mutable_node()->Swap(&nodes);
}

}  // namespace troupe::onnx
