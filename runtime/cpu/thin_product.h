#pragma once

#include "runtime/cpu/kernel.h"

namespace troupe::cpu {

/// For a product of a matrix and a vector, or of two vectors, which is not worth packing: a layer
/// with one output, and its gradients. Empty for any other.
Kernel plan_thin_product(const MatMul& op, Site& site);

}  // namespace troupe::cpu
