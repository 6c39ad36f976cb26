#pragma once

#include <variant>

#include "runtime/graph/ops/batch_norm.h"
#include "runtime/graph/ops/chain.h"
#include "runtime/graph/ops/conv.h"
#include "runtime/graph/ops/elementwise.h"
#include "runtime/graph/ops/gather_images.h"
#include "runtime/graph/ops/loss.h"
#include "runtime/graph/ops/matmul.h"
#include "runtime/graph/ops/pool.h"
#include "runtime/graph/ops/pooled_conv.h"
#include "runtime/graph/ops/product_loss.h"
#include "runtime/graph/ops/reduce.h"
#include "runtime/graph/ops/tensors.h"
#include "runtime/graph/ops/vectors.h"

namespace troupe {

/// The closed set of primitives. Unless its comment says otherwise, an op's tensors are all f32 or
/// all bf16, and it sums in f32. One that can be differentiated has a `gradient` rule, which is
/// given the gradient of its first output.
using Op = std::variant<Activate, ActivateGrad, Add, AveragePool, AveragePoolGrad, BatchMatMul,
                        BatchNorm, BatchNormGrad, Cast, Chain, Constant, Conv, ConvInputGrad,
                        ConvWeightGrad, Dropout, GatherImages, Loss, LossGrad, Map, MatMul, MaxPool,
                        MaxPoolGrad, Normalize, PairDots, PairDotsGrad, Place, PooledConv,
                        PooledConvInputGrad, PooledConvWeightGrad, ProductLoss, Reduce, Reshape,
                        SumRows, SumSquares, Take, TakeGrad, UnitRows, UnitRowsGrad, View>;

}  // namespace troupe
