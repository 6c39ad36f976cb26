#include <algorithm>
#include <cmath>

#include "runtime/graph/reference/kernels.h"

namespace troupe::reference {
namespace {

double standardized(double x, double mean, double variance, double epsilon) {
  return (x - mean) / std::sqrt(variance + epsilon);
}

struct Softmax {
  double highest;
  double exp_sum = 0;

  Softmax(const Operand& scores, int64_t sample) {
    const auto row = scores.numbers.subspan(sample * scores.type.columns(), scores.type.columns());
    highest = std::ranges::max(row);
    for (const double score : row) exp_sum += std::exp(score - highest);
  }
};

}  // namespace

void run(const MatMul& op, const Call& call) {
  const Operand& y = call.out[0];
  const int64_t rows = y.type.rows();
  const int64_t columns = y.type.columns();
  const int64_t depth = call.in[0].size() / rows;
  for (int64_t m = 0; m < rows; ++m) {
    for (int64_t n = 0; n < columns; ++n) {
      double sum = call.in.size() > 2 ? call.in[2][n] : 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += call.in[0][op.transpose_a ? k * rows + m : m * depth + k] *
               call.in[1][op.transpose_b ? n * depth + k : k * columns + n];
      }
      y[m * columns + n] = sum;
    }
  }
}

void run(const BatchNorm& op, const Call& call) {
  const Operand& x = call.in[0];
  const Operand& mean = call.out[1];
  const Operand& variance = call.out[2];
  const int64_t channels = mean.size();
  const auto count = static_cast<double>(x.type.rows());
  for (int64_t i = 0; i < x.size(); ++i) mean[i % channels] += x[i] / count;
  for (int64_t i = 0; i < x.size(); ++i) {
    variance[i % channels] += std::pow(x[i] - mean[i % channels], 2) / count;
  }
  run(Normalize{op.epsilon}, {{x, call.in[1], call.in[2], mean, variance}, {call.out[0]}});
}

void run(const Normalize& op, const Call& call) {
  const Operand& x = call.in[0];
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t c = i % x.type.columns();
    const double unit = standardized(x[i], call.in[3][c], call.in[4][c], op.epsilon);
    call.out[0][i] = unit * call.in[1][c] + call.in[2][c];
  }
}

void run(const BatchNormGrad& op, const Call& call) {
  const Operand& dy = call.in[0];
  const Operand& variance = call.in[4];
  const Operand& dscale = call.out[1];
  const Operand& dshift = call.out[2];
  const int64_t channels = variance.size();
  const auto count = static_cast<double>(dy.type.rows());
  const auto unit = [&](int64_t i) {
    const int64_t c = i % channels;
    return standardized(call.in[1][i], call.in[3][c], variance[c], op.epsilon);
  };
  for (int64_t i = 0; i < dy.size(); ++i) {
    dscale[i % channels] += dy[i] * unit(i);
    dshift[i % channels] += dy[i];
  }
  for (int64_t i = 0; i < dy.size(); ++i) {
    const int64_t c = i % channels;
    const double centred = dy[i] - (dshift[c] + unit(i) * dscale[c]) / count;
    call.out[0][i] = centred * call.in[2][c] / std::sqrt(variance[c] + op.epsilon);
  }
}

void run(const Loss& op, const Call& call) {
  const Operand& scores = call.in[0];
  const Operand& targets = call.in[1];
  const Operand& losses = call.out[0];
  const int64_t width = scores.type.columns();
  if (op.kind == LossKind::cross_entropy) {
    for (int64_t n = 0; n < losses.size(); ++n) {
      const Softmax softmax(scores, n);
      const double true_score = scores[n * width + std::lround(targets[n])];
      losses[n] = formula::cross_entropy(true_score, softmax.highest, softmax.exp_sum);
    }
    return;
  }
  for (int64_t i = 0; i < scores.size(); ++i) {
    losses[i / width] += formula::pointwise_loss(op.kind, scores[i], targets[i]) / width;
  }
}

void run(const LossGrad& op, const Call& call) {
  const Operand& scores = call.in[1];
  const Operand& targets = call.in[2];
  const int64_t width = scores.type.columns();
  for (int64_t n = 0; n < scores.type.rows(); ++n) {
    const Softmax softmax(scores, n);
    for (int64_t k = 0; k < width; ++k) {
      const int64_t i = n * width + k;
      const double slope =
          op.kind == LossKind::cross_entropy
              ? formula::cross_entropy_slope(scores[i], std::lround(targets[n]) == k,
                                             softmax.highest, softmax.exp_sum)
              : formula::pointwise_loss_slope(op.kind, scores[i], targets[i]) / width;
      call.out[0][i] = call.in[0][n] * slope;
    }
  }
}

void run(const SumRows& /*op*/, const Call& call) {
  const Operand& sums = call.out[0];
  for (int64_t i = 0; i < call.in[0].size(); ++i) sums[i % sums.size()] += call.in[0][i];
}

void run(const SumSquares& /*op*/, const Call& call) {
  for (const Operand& tensor : call.in) {
    for (const double number : tensor.numbers) call.out[0][0] += number * number;
  }
}

}  // namespace troupe::reference
