#pragma once

#include "runtime/graph/formulas/activation.h"
#include "runtime/graph/ops/window.h"

// Made only by fusion, where a max pool that tiles follows a convolution. The convolution's own
// output is never stored, and the backward pass can skip every cell that did not win.
namespace troupe {

/// Conv, then MaxPool, then Activate: (x, weights, optional bias) -> (y, winners)
struct PooledConv {
  Window window;
  Window pool;
  Activation activation = Activation::identity;
};

/// MaxPoolGrad, then ConvInputGrad: (dy, weights, winners) -> dx
struct PooledConvInputGrad {
  Window window;
  Window pool;
};

/// MaxPoolGrad, then ConvWeightGrad: (x, dy, winners) -> dweights
struct PooledConvWeightGrad {
  Window window;
  Window pool;
};

}  // namespace troupe
