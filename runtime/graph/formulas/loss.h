#pragma once

#include "runtime/graph/formulas/math.h"

namespace troupe {

enum class LossKind : uint8_t { cross_entropy, binary_cross_entropy, squared_error };

namespace formula {

/// One sample's cross-entropy, given its highest score and the sum of exp(score - highest).
template <class T>
TROUPE_FORMULA T cross_entropy(T true_score, T highest, T exp_sum) {
  return std::log(exp_sum) + (highest - true_score);
}

template <class T>
TROUPE_FORMULA T cross_entropy_slope(T score, bool is_true_class, T highest, T exp_sum) {
  return exp(score - highest) / exp_sum - (is_true_class ? T(1) : T(0));
}

/// The other losses are means of this over a sample's scores.
template <class T>
TROUPE_FORMULA T pointwise_loss(LossKind kind, T score, T target) {
  if (kind == LossKind::squared_error) return (score - target) * (score - target);
  return (score > 0 ? score : T(0)) - score * target + std::log1p(exp(-std::fabs(score)));
}

template <class T>
TROUPE_FORMULA T pointwise_loss_slope(LossKind kind, T score, T target) {
  return kind == LossKind::squared_error ? 2 * (score - target) : sigmoid(score) - target;
}

}  // namespace formula
}  // namespace troupe
