// Undoes an exporter's merging of equal initializers.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "runtime/onnx/provenance.h"

namespace troupe::onnx {
namespace {

/// Only the first values of a new model are equal by chance.
bool is_uniform(const proto::TensorProto& tensor) {
  const std::string_view raw = tensor.raw_data();
  const size_t shift = std::min(sizeof(float), raw.size());
  return raw.substr(shift) == raw.substr(0, raw.size() - shift) &&
         std::ranges::adjacent_find(tensor.float_data(), std::not_equal_to()) ==
             tensor.float_data().end();
}

class InitializerSplitter {
 public:
  InitializerSplitter(proto::ModelProto& model, bool is_format_1)
      : graph_(*model.mutable_graph()),
        producer_(model.producer_name()),
        is_format_1_(is_format_1) {
    for (const proto::TensorProto& tensor : graph_.initializer()) {
      if (tensor.data_type() == proto::TensorProto::FLOAT &&
          (tensor.dims_size() > 0 || !is_format_1))
        floats_[tensor.name()] = &tensor;
    }
  }

  /// PyTorch's older exporter writes an Identity for each repeat of equal values.
  void replace_identities() {
    const auto replace = [&](const proto::NodeProto& node) {
      if (node.op_type() != "Identity" || node.input_size() != 1 || node.output_size() != 1 ||
          !floats_.contains(node.input(0)))
        return false;
      add_copy(node.input(0), node.output(0));
      return true;
    };
    auto& nodes = *graph_.mutable_node();
    nodes.erase(std::remove_if(nodes.begin(), nodes.end(), replace), nodes.end());
  }

  /// Other exporters name the first tensor again.
  void separate_uses() {
    const Provenance provenance(graph_);
    std::map<std::string, int> use_counts;
    std::map<std::pair<std::string, std::string>, std::string> names;  // By tensor and owner.
    for (proto::NodeProto& node : *graph_.mutable_node()) {
      for (int index = 0; index < node.input_size(); ++index) {
        const std::string input = node.input(index);
        if (!floats_.contains(input)) continue;
        const int use = ++use_counts[input];
        const std::string owner = find_owner(node, index, provenance).value_or(std::to_string(use));
        const auto [entry, is_new] =
            names.try_emplace({input, owner}, use == 1 ? input : fmt::format("{}#{}", input, use));
        if (is_new && use > 1) add_copy(input, entry->second);
        node.set_input(index, entry->second);
      }
      for (const std::string& output : node.output()) producers_[output] = &node;
    }
  }

 private:
  static constexpr int kMaxPathLength = 64;
  static constexpr double kMaxFormat1Size = 1024;

  void add_copy(const std::string& source, const std::string& name) {
    proto::TensorProto& tensor = *graph_.add_initializer() = *floats_.at(source);
    tensor.set_name(name);
    floats_[name] = &tensor;
  }

  /// Uses with the same owner are of one parameter. nullopt means that the use has its own.
  std::optional<std::string> find_owner(const proto::NodeProto& node, int index,
                                        const Provenance& provenance) const {
    const proto::TensorProto& tensor = *floats_.at(node.input(index));
    const bool has_all_parameters = !provenance.parameters.empty() && provenance.lost.empty();
    if (is_format_1_) {
      const double size =
          std::accumulate(tensor.dims().begin(), tensor.dims().end(), 1.0, std::multiplies());
      const bool is_merged =
          !has_all_parameters && size <= kMaxFormat1Size &&
          (tensor.dims_size() == 1 || provenance.has_merged_duplicate(tensor.name()));
      return is_merged ? std::nullopt : std::optional("");
    }
    // Each use of a batch norm sees other data, and so needs its own running statistics.
    if (node.op_type() == "BatchNormalization" && index >= 3) return {};
    if (provenance.has_merged_duplicate(tensor.name())) return {};
    const bool may_merge = provenance.parameters.empty()
                               ? producer_ != "pytorch" && producer_ != "troupe"
                               : !has_all_parameters;
    if (!may_merge || tensor.dims_size() == 0 || !is_uniform(tensor)) return "";
    return trace_to_weights(node).transform(
        [&](const std::string& path) { return fmt::format("{} {}", index, path); });
  }

  /// The operators from `start` back to the nearest random weights, and their name. A layer that is
  /// applied twice has the same path both times.
  std::optional<std::string> trace_to_weights(const proto::NodeProto& start) const {
    std::string path;
    const proto::NodeProto* node = &start;
    for (int length = 0; node != nullptr && length < kMaxPathLength; ++length) {
      path += node->op_type() + " ";
      const proto::NodeProto* previous = nullptr;
      for (const std::string& input : node->input()) {
        const auto found = producers_.find(input);
        const proto::NodeProto* producer = found == producers_.end() ? nullptr : found->second;
        // The weights may be transposed first.
        const std::string& source =
            producer != nullptr && producer->input_size() > 0 ? producer->input(0) : input;
        if (floats_.contains(source) && !is_uniform(*floats_.at(source))) return path + source;
        if (previous == nullptr) previous = producer;
      }
      node = previous;
    }
    return {};
  }

  proto::GraphProto& graph_;
  std::string producer_;
  bool is_format_1_;
  std::map<std::string, const proto::TensorProto*> floats_;
  std::map<std::string, const proto::NodeProto*> producers_;  ///< Of the values so far.
};

}  // namespace

void separate_copies(proto::ModelProto& model, bool is_format_1) {
  InitializerSplitter splitter(model, is_format_1);
  splitter.replace_identities();
  splitter.separate_uses();
}

}  // namespace troupe::onnx
