#include <array>

#include "runtime/graph/formulas/dropout.h"
#include "runtime/graph/reference/kernels.h"

namespace troupe::reference {
namespace {

template <class Element>
void fill(const Call& call, Element element) {
  for (int64_t i = 0; i < call.out[0].size(); ++i) call.out[0][i] = element(i);
}

}  // namespace

void run(const Activate& op, const Call& call) {
  fill(call, [&](int64_t i) { return formula::activate(op.kind, call.in[0][i]); });
}

void run(const ActivateGrad& op, const Call& call) {
  fill(call, [&](int64_t i) { return call.in[0][i] * formula::slope(op.kind, call.in[1][i]); });
}

void run(const Add& /*op*/, const Call& call) {
  fill(call, [&](int64_t i) { return call.in[0][i] + call.in[1][i]; });
}

void run(const Cast& op, const Call& call) {
  fill(call, [&](int64_t i) { return call.in[0][i] * op.factor; });
}

void run(const Dropout& op, const Call& call) {
  const auto word = [&](int i) {
    return static_cast<uint32_t>(static_cast<int32_t>(call.in[1][i]));
  };
  const std::array key{word(0), word(1)};
  const formula::DropoutMask mask(key.data(), op.stream, op.rate);
  fill(call, [&](int64_t i) { return call.in[0][i] * mask.factor(i); });
}

void run(const Reshape& /*op*/, const Call& call) { run(Cast{}, call); }

}  // namespace troupe::reference
