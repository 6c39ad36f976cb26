#pragma once

#include "runtime/graph/formulas/vectors.h"
#include "runtime/graph/value.h"

// The ops that compare each sample's vectors with each other.
namespace troupe {

/// (x [N, D]) -> each row scaled to `length`. A row of zeros stays so, and gets no gradient.
struct UnitRows {
  float length = 1;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy, x) -> dx
struct UnitRowsGrad {
  float length = 1;
};

/// (x [N, D]) -> [N, 1]: a factorization machine's sum of the dot products of all pairs of
/// vectors. A row starts with `count` vectors of `width`; the rest of it is left out.
struct PairDots {
  int count = 0;
  int width = 0;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

/// (dy, x) -> dx
struct PairDotsGrad {
  int count = 0;
  int width = 0;
};

/// (a [N, M, K], b [N, K, L]) -> [N, M, L]. A transposed factor is stored with
/// its last two axes swapped.
struct BatchMatMul {
  bool transpose_a = false;
  bool transpose_b = false;

  InputGradients gradient(Graph& graph, const Node& node, Value dy) const;
};

Value unit_rows(Graph& graph, Value x, float length = 1);
Value pair_dots(Graph& graph, Value x, PairDots op);
Value batch_matmul(Graph& graph, Value a, Value b, BatchMatMul op = {});

}  // namespace troupe
