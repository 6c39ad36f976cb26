#pragma once

#include <optional>

#include "runtime/cpu/kernel.h"

// 3x3 convolutions and their gradients, with 2.25 or 4 times fewer multiplications. Each gives
// nothing if the convolution is of another kind, or too small to gain.
namespace troupe::cpu {

std::optional<Kernel> plan_winograd(const Conv& op, Site& site);
std::optional<Kernel> plan_winograd(const ConvInputGrad& op, Site& site);
std::optional<Kernel> plan_winograd(const ConvWeightGrad& op, Site& site);

}  // namespace troupe::cpu
