#include "runtime/onnx/row_independence.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "runtime/core/overloaded.h"

namespace troupe::onnx {
namespace {

/// Index i of `axis` belongs to the sample i / step % row_count.
struct BatchAxis {
  int axis = 0;
  int64_t extent = 0;
  int64_t step = 1;
};

class RowTracker {
 public:
  RowTracker(const BatchGraph& first, const BatchGraph& second) : first_(first), second_(second) {
    for (const auto& [value, port] : first.graph.inputs()) {
      if (get_shape(value) != second.graph.type(value).shape) axes_[value] = {0, first.row_count};
    }
  }

  /// Returns false if `node` may mix samples. `other_node` is the same node in the second graph.
  bool track(const Node& node, const Node& other_node) {
    if (node.op.index() != other_node.op.index() || node.inputs != other_node.inputs ||
        node.outputs != other_node.outputs || !have_same_strides(node, other_node))
      return false;
    std::vector<BatchAxis> inputs;
    for (const Value input : node.inputs) {
      if (axes_.contains(input)) inputs.push_back(axes_[input]);
    }
    const Value value = node.outputs[0];
    if (get_shape(value) == second_.graph.type(value).shape) {
      const auto* constant = std::get_if<Constant>(&node.op);
      return inputs.empty() &&
             (constant == nullptr || std::ranges::equal(get_bits(node), get_bits(other_node)));
    }
    std::optional<BatchAxis> output = find_batch_axis(value);
    if (!output) return false;
    const bool is_independent = inputs.empty() ? is_repeated(node, other_node, *output)
                                               : preserves_independence(node, inputs, *output);
    axes_[value] = *output;
    return is_independent;
  }

  bool has_row_for_each_sample(Value value) const {
    const auto found = axes_.find(value);
    return found != axes_.end() && found->second.axis == 0 &&
           found->second.extent == first_.row_count;
  }

 private:
  const Shape& get_shape(Value value) const { return first_.graph.type(value).shape; }

  static std::span<const uint32_t> get_bits(const Node& constant) {
    return std::get<Constant>(constant.op).numbers.as<const uint32_t>();
  }

  static bool have_same_strides(const Node& node, const Node& other_node) {
    if (const auto* view = std::get_if<View>(&node.op))
      return view->strides == std::get<View>(other_node.op).strides;
    const auto* place = std::get_if<Place>(&node.op);
    return place == nullptr || place->parts == std::get<Place>(other_node.op).parts;
  }

  /// The one axis that grows in proportion to the batch, taken as its outermost part.
  std::optional<BatchAxis> find_batch_axis(Value value) const {
    Shape shape = get_shape(value);
    const Shape& other = second_.graph.type(value).shape;
    const int axis = std::ranges::mismatch(shape, other).in1 - shape.begin();
    if (axis == std::ssize(shape) || shape[axis] % first_.row_count != 0) return {};
    const BatchAxis result{axis, shape[axis], shape[axis] / first_.row_count};
    shape[axis] = result.step * second_.row_count;
    return shape == other ? std::optional(result) : std::nullopt;
  }

  /// Whether a node that reads no sample gives all of them the same values.
  bool is_repeated(const Node& node, const Node& other_node, const BatchAxis& output) const {
    if (const auto* view = std::get_if<View>(&node.op)) return view->strides[output.axis].step == 0;
    if (!std::holds_alternative<Constant>(node.op)) return false;
    const int64_t width = output.step * Slabs(get_shape(node.outputs[0]), output.axis).inner;
    const auto repeats_first_row = [&](std::span<const uint32_t> bits, int64_t row_count) {
      for (int64_t row = 0; row * width < std::ssize(bits); ++row) {
        const auto expected =
            get_bits(node).subspan(row / row_count * first_.row_count * width, width);
        if (!std::ranges::equal(bits.subspan(row * width, width), expected)) return false;
      }
      return true;
    };
    return repeats_first_row(get_bits(node), first_.row_count) &&
           repeats_first_row(get_bits(other_node), second_.row_count);
  }

  /// `inputs` are those of the node's inputs that hold the batch. It sets the step of `output`.
  bool preserves_independence(const Node& node, const std::vector<BatchAxis>& inputs,
                              BatchAxis& output) const {
    if (std::holds_alternative<Reshape>(node.op)) {
      const int64_t stride =
          inputs[0].step * Slabs(get_shape(node.inputs[0]), inputs[0].axis).inner;
      const int64_t inner = Slabs(get_shape(node.outputs[0]), output.axis).inner;
      output.step = stride / inner;
      return stride % inner == 0 && output.extent % (output.step * first_.row_count) == 0;
    }
    output.step = inputs[0].step;
    const auto all_inputs = [&](auto predicate) { return std::ranges::all_of(inputs, predicate); };
    if (!all_inputs(
            [&](BatchAxis in) { return in.extent == output.extent && in.step == output.step; }))
      return false;
    const bool is_same_axis = all_inputs([&](BatchAxis in) { return in.axis == output.axis; });
    const bool is_first_axis = is_same_axis && output.axis == 0;
    const bool is_single = inputs.size() == 1;
    return std::visit(
        Overloaded{
            [&](const View& op) { return op.strides[output.axis] == Stride{inputs[0].axis}; },
            [&](const MatMul&) { return is_single; },
            [&](const Take&) { return is_single; },
            [&](const BatchMatMul&) { return is_single || is_first_axis; },
            [&]<class T>(const T&) {
              if (kIsOneOf<T, Conv, MaxPool, AveragePool>) return is_single && is_first_axis;
              return kIsOneOf<T, Activate, Add, Cast, Map, Normalize, Place, Reduce> &&
                     is_same_axis;
            },
        },
        node.op);
  }

  template <class T, class... Options>
  static constexpr bool kIsOneOf = (std::is_same_v<T, Options> || ...);

  const BatchGraph& first_;
  const BatchGraph& second_;
  std::map<Value, BatchAxis> axes_;  ///< Of the values whose shape depends on the batch.
};

}  // namespace

bool are_rows_independent(const BatchGraph& first, const BatchGraph& second, size_t output_count) {
  if (first.graph.value_count() != second.graph.value_count() ||
      first.graph.nodes().size() != second.graph.nodes().size())
    return false;
  RowTracker tracker(first, second);
  for (const auto& [node, other_node] :
       std::views::zip(first.graph.nodes(), second.graph.nodes())) {
    if (!tracker.track(node, other_node)) return false;
  }
  return std::ranges::all_of(
      first.graph.outputs() | std::views::take(output_count),
      [&](const Binding& output) { return tracker.has_row_for_each_sample(output.value); });
}

}  // namespace troupe::onnx
