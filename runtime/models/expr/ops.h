#pragma once

#include "runtime/models/expr/state.h"

// The ops behind those of <troupe/net.h>, in their general forms.
namespace troupe {

Expr map(Function function, const std::vector<Expr>& inputs);
Expr activate(const Expr& x, Activation kind);
/// The same numbers in f32, for sums that bf16 would spoil.
Expr widened(const Expr& x);
/// The axes keep an extent of 1.
Expr reduce(const Expr& x, Reduction kind, const std::vector<int>& axes);
/// Mean 0 and variance 1 over the axes.
Expr standardized(const Expr& x, const std::vector<int>& axes, double epsilon);

/// Zeros, with x from `before` on along the axis, `step` apart, and `after` more behind it.
Expr spread(const Expr& x, int axis, int64_t before, int64_t after, int64_t step = 1);

/// The weights are [rows, columns, channels / groups, filters].
Expr convolve(const Expr& x, const Expr& weights, const std::optional<Expr>& bias,
              const Window& window);
Expr max_pool(const Expr& x, const Window& window);
Expr avg_pool(const Expr& x, const Window& window);

struct ChannelNorm {
  Expr scale;
  Expr shift;
  Expr mean;
  Expr variance;
  float epsilon = 1e-5F;
  double momentum = 0.9;  ///< The weight of a running statistic's old value in an update.
};
/// Over the last axis. If the statistics are parameters that nothing else has used, training takes
/// the batch's own, and moves the running ones toward them.
Expr batch_norm(Network& network, const Expr& x, const ChannelNorm& norm);

}  // namespace troupe
