#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace troupe {
namespace {

/// A winner is one byte.
constexpr int64_t kMaxWindowCells = 256;

TensorType pooled_type(std::string_view op, const TensorType& images, const Window& window) {
  require_images(op, images.shape);
  return {images.dtype, slid_shape(op, images.shape, window, images.columns())};
}

}  // namespace

Value max_pool(Graph& graph, Value x, const Window& window) {
  const TensorType pooled = pooled_type("max_pool", graph.type(x), window);
  if (int64_t{window.rows.size} * window.columns.size > kMaxWindowCells) {
    throw InputError("max_pool has a {}x{} window, but the limit is {} cells", window.rows.size,
                     window.columns.size, kMaxWindowCells);
  }
  // A monotonic activation gives the same after the pool as before, on fewer elements.
  if (const Node* source = graph.producer(x)) {
    if (const auto* op = std::get_if<Activate>(&source->op); op && is_monotonic(op->kind)) {
      const Activation kind = op->kind;
      return activate(graph, max_pool(graph, source->inputs[0], window), kind);
    }
  }
  return graph.add_node(MaxPool{window}, {x}, {pooled, {DType::u8, pooled.shape}})[0];
}

Value average_pool(Graph& graph, Value x, const Window& window) {
  return graph.add(AveragePool{window}, {x}, pooled_type("avg_pool", graph.type(x), window));
}

InputGradients MaxPool::gradient(Graph& graph, const Node& node, Value dy) const {
  return {graph.add(MaxPoolGrad{window}, {dy, node.outputs[1]}, graph.type(node.inputs[0]))};
}

InputGradients AveragePool::gradient(Graph& graph, const Node& node, Value dy) const {
  return {graph.add(AveragePoolGrad{window}, {dy}, graph.type(node.inputs[0]))};
}

}  // namespace troupe
