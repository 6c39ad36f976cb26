#pragma once

#include <span>
#include <stdexcept>

#include "runtime/graph/op.h"

namespace troupe::reference {

struct Operand {
  const TensorType& type;
  std::span<double> numbers;

  double& operator[](int64_t index) const { return numbers[index]; }
  int64_t size() const { return std::ssize(numbers); }
};

/// One node's operands. The outputs start as zeros.
struct Call {
  std::vector<Operand> in;
  std::vector<Operand> out;
};

void run(const Conv& op, const Call& call);
void run(const ConvInputGrad& op, const Call& call);
void run(const ConvWeightGrad& op, const Call& call);
void run(const MaxPool& op, const Call& call);
void run(const MaxPoolGrad& op, const Call& call);
void run(const AveragePool& op, const Call& call);
void run(const AveragePoolGrad& op, const Call& call);
void run(const GatherImages& op, const Call& call);

void run(const MatMul& op, const Call& call);
void run(const BatchNorm& op, const Call& call);
void run(const BatchNormGrad& op, const Call& call);
void run(const Normalize& op, const Call& call);
void run(const Loss& op, const Call& call);
void run(const LossGrad& op, const Call& call);
void run(const SumRows& op, const Call& call);
void run(const SumSquares& op, const Call& call);

void run(const BatchMatMul& op, const Call& call);
void run(const PairDots& op, const Call& call);
void run(const PairDotsGrad& op, const Call& call);
void run(const UnitRows& op, const Call& call);
void run(const UnitRowsGrad& op, const Call& call);

void run(const Constant& op, const Call& call);
void run(const Map& op, const Call& call);
void run(const Reduce& op, const Call& call);
void run(const View& op, const Call& call);
void run(const Place& op, const Call& call);
void run(const Take& op, const Call& call);
void run(const TakeGrad& op, const Call& call);

void run(const Activate& op, const Call& call);
void run(const ActivateGrad& op, const Call& call);
void run(const Add& op, const Call& call);
void run(const Cast& op, const Call& call);
void run(const Dropout& op, const Call& call);
void run(const Reshape& op, const Call& call);

/// The reference runs the plain graph, which makes it the oracle for fusion too.
template <class Fused>
  requires std::is_same_v<Fused, ProductLoss> || std::is_same_v<Fused, Chain> ||
           requires(Fused op) { op.pool; }
void run(const Fused& /*op*/, const Call& /*call*/) {
  throw std::logic_error("the reference back end does not run fused graphs");
}

}  // namespace troupe::reference
