#include "runtime/models/layers.h"

#include "runtime/core/error.h"
#include "runtime/models/expr/ops.h"

namespace troupe {

Expr DenseLayer::operator()(Net& net, const Expr& x) const {
  if (rank_of(x) != 2) {
    throw InputError("dense needs rows [batch, features], but gets {}; put `flatten` before it",
                     to_string(x.shape()));
  }
  return net.dense(x, units);
}

Expr ActivationLayer::operator()(Net& /*net*/, const Expr& x) const { return activate(x, kind); }

Expr build_layers(Network& network, const std::vector<Layer>& layers, Expr x) {
  Net net(network);
  for (const Layer& layer : layers) {
    try {
      const size_t before = network.layout().trainable_count();
      x = layer.kind(net, x);
      network.outline().push_back(
          {layer.text, Shape(x.shape().begin() + std::min(rank_of(x), 1), x.shape().end()),
           network.layout().trainable_count() - before});
    } catch (const InputError& error) {
      throw InputError("{}: {}", layer.origin, error.what());
    }
  }
  return x;
}

Value build_layers(Network& network, const std::vector<Layer>& layers, Value x) {
  const Value y = value_of(network, build_layers(network, layers, expr_of(network, x)));
  return cast(network.graph(), y, network.precision().compute);
}

}  // namespace troupe
