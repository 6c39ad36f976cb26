#include <array>

#include "runtime/graph/reference/kernels.h"

namespace troupe::reference {
namespace {

double row_dot(const Operand& a, const Operand& b, int64_t row) {
  const int64_t width = a.type.columns();
  double sum = 0;
  for (int64_t i = row * width; i < (row + 1) * width; ++i) sum += a[i] * b[i];
  return sum;
}

/// Calls visit(row, i, j) for the elements of `x` that PairDots multiplies.
template <class Visit>
void for_each_pair(const Operand& x, int count, int width, Visit visit) {
  for (int64_t row = 0; row < x.type.rows(); ++row) {
    const int64_t end = row * x.type.columns() + int64_t{count} * width;
    for (int64_t i = row * x.type.columns(); i < end; ++i) {
      for (int64_t j = i + width; j < end; j += width) visit(row, i, j);
    }
  }
}

}  // namespace

void run(const UnitRows& op, const Call& call) {
  const Operand& x = call.in[0];
  for (int64_t i = 0; i < x.size(); ++i)
    call.out[0][i] =
        op.length * x[i] * formula::inverse_length(row_dot(x, x, i / x.type.columns()));
}

void run(const UnitRowsGrad& op, const Call& call) {
  const Operand& dy = call.in[0];
  const Operand& x = call.in[1];
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t row = i / x.type.columns();
    call.out[0][i] = op.length * formula::unit_slope(dy[i], x[i], row_dot(x, dy, row),
                                                     formula::inverse_length(row_dot(x, x, row)));
  }
}

void run(const PairDots& op, const Call& call) {
  const Operand& x = call.in[0];
  for_each_pair(x, op.count, op.width,
                [&](int64_t row, int64_t i, int64_t j) { call.out[0][row] += x[i] * x[j]; });
}

void run(const PairDotsGrad& op, const Call& call) {
  const Operand& x = call.in[1];
  for_each_pair(x, op.count, op.width, [&](int64_t row, int64_t i, int64_t j) {
    call.out[0][i] += call.in[0][row] * x[j];
    call.out[0][j] += call.in[0][row] * x[i];
  });
}

void run(const BatchMatMul& op, const Call& call) {
  const auto matrix = [](const Operand& tensor, const TensorType& type, int64_t index) {
    return Operand{type, tensor.numbers.subspan(index * type.size(), type.size())};
  };
  const auto type_in = [](const Operand& tensor) {
    return TensorType{tensor.type.dtype, {tensor.type.shape[1], tensor.type.shape[2]}};
  };
  const std::array types{type_in(call.in[0]), type_in(call.in[1]), type_in(call.out[0])};
  for (int64_t n = 0; n < call.out[0].type.shape[0]; ++n) {
    run(MatMul{op.transpose_a, op.transpose_b},
        {{matrix(call.in[0], types[0], n), matrix(call.in[1], types[1], n)},
         {matrix(call.out[0], types[2], n)}});
  }
}

}  // namespace troupe::reference
