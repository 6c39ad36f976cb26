#pragma once

#include <limits>

#include "runtime/graph/value.h"

// Normalises each channel, which is the last axis. All but x, y and their gradients is f32 [C].
namespace troupe {

/// Set only by clamp_in_norms: y is kept between these.
struct Limits {
  float least = -std::numeric_limits<float>::infinity();
  float most = std::numeric_limits<float>::infinity();

  bool operator==(const Limits&) const = default;
};

/// With the batch's statistics: (x, scale, shift) -> (y, mean, biased variance)
struct BatchNorm {
  float epsilon = 1e-5F;
  Limits limits;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy, x, scale, mean, variance, shift if there are limits) -> (dx, dscale, dshift)
struct BatchNormGrad {
  float epsilon = 1e-5F;
  Limits limits;
};

/// With given statistics: (x, scale, shift, mean, variance) -> y
struct Normalize {
  float epsilon = 1e-5F;
  Limits limits;
};

struct Normalized {
  Value y;
  Value mean;
  Value variance;
};

Normalized batch_norm(Graph& graph, Value x, Value scale, Value shift, BatchNorm op = {});
Value normalize(Graph& graph, Value x, Value scale, Value shift, Value mean, Value variance,
                Normalize op = {});

}  // namespace troupe
