#pragma once

#include <troupe/net.h>

#include <functional>

#include "runtime/graph/formulas/activation.h"
#include "runtime/graph/formulas/loss.h"
#include "runtime/graph/value.h"

// The job file's layers. They are written against the same API as a user's.
namespace troupe {

struct ConvLayer {
  int filters = 1;
  SquareWindow window;

  Expr operator()(Net& net, const Expr& x) const { return net.conv(x, filters, window); }
};

struct DenseLayer {
  int units = 1;

  Expr operator()(Net& net, const Expr& x) const;
};

struct MaxPoolLayer {
  SquareWindow window;

  Expr operator()(Net& /*net*/, const Expr& x) const { return max_pool(x, window); }
};

struct AveragePoolLayer {
  SquareWindow window;

  Expr operator()(Net& /*net*/, const Expr& x) const { return avg_pool(x, window); }
};

struct BatchNormLayer {
  Expr operator()(Net& net, const Expr& x) const { return net.batch_norm(x); }
};

struct DropoutLayer {
  float rate = 0;

  Expr operator()(Net& net, const Expr& x) const { return net.dropout(x, rate); }
};

struct ActivationLayer {
  Activation kind = Activation::relu;

  Expr operator()(Net& net, const Expr& x) const;
};

struct FlattenLayer {
  Expr operator()(Net& /*net*/, const Expr& x) const { return flatten(x); }
};

using LayerKind = std::function<Expr(Net&, const Expr&)>;

struct Layer {
  LayerKind kind;
  std::string origin;  ///< Where it was written, as "job.yaml:12", for errors.
  std::string text;    ///< As "dense 10".
};

/// Throws InputError, with the layer's origin, if one does not fit what comes before it.
Expr build_layers(Network& network, const std::vector<Layer>& layers, Expr x);
Value build_layers(Network& network, const std::vector<Layer>& layers, Value x);

/// A model as a job file describes it.
struct LayerList {
  std::vector<Layer> layers;
  LossKind loss = LossKind::cross_entropy;
  std::vector<std::string> frozen;  ///< Layers, as "conv1", or parameters, as "conv1.bias".
  bool takes_ids = false;           ///< Then bytes are not divided by 255.
};

}  // namespace troupe
