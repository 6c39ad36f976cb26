#include "runtime/graph/graph.h"

namespace troupe {

Value gather_images(Graph& graph, Value images, Value picks, float factor, DType dtype) {
  Shape shape = graph.type(images).shape;
  require_images("gather_images", shape);
  shape[0] = graph.type(picks).rows();
  graph.require("gather_images", "picks", picks, {DType::i32, {shape[0], kPickWords}});
  return graph.add(GatherImages{factor}, {images, picks}, {dtype, shape});
}

}  // namespace troupe
