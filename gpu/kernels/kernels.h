#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>

#include "gpu/kernels/product.h"
#include "runtime/graph/formulas/functions.h"
#include "runtime/graph/formulas/loss.h"
#include "runtime/graph/formulas/pick.h"
#include "runtime/graph/sieve.h"
#include "runtime/graph/strided.h"
#include "runtime/graph/updates/update_rule.h"

// Our own kernels, each named by the struct of its arguments. None adds floats atomically, and how
// work is cut depends only on shapes, so the same inputs always give the same bits.
namespace troupe::gpu {

/// from * factor, plus the addend if there is one.
struct Pointwise {
  int64_t count = 0;
  Elements from;
  float factor = 1;
  Elements addend;
  Sink sink;
};

/// Between a variance and 1 / sqrt(variance + epsilon), which is what cuDNN keeps.
struct ConvertVariance {
  int count = 0;
  const float* from = nullptr;
  float* to = nullptr;
  float epsilon = 0;
  bool from_variance = false;
};

struct Optimize {
  int64_t count = 0;
  Elements gradient;
  float gradient_scale = 1;
  float* values = nullptr;
  float* states[kMaxStates] = {};
  Elements snapshot;
};

/// Several copies in one launch.
struct Moves {
  static constexpr int kCapacity = 8;

  /// A move of no bytes stores the address `from` itself.
  struct Move {
    void* to = nullptr;
    const void* from = nullptr;
    size_t bytes = 0;
  };

  int count = 0;
  Move moves[kCapacity];
};

struct Transpose {
  int rows = 0;  ///< Of `from`.
  int columns = 0;
  Elements from;
  Elements to;
};

struct Gather {
  Images batch;
  const void* const* data_set = nullptr;  ///< Holds its address, which may change between runs.
  bool has_bytes = false;                 ///< Else floats.
  const Pick* picks = nullptr;
  float factor = 1;
  Sink sink;
};

/// The maximum if there are winners, and else the mean.
struct Pool {
  Sliding sliding;
  Elements x;
  uint8_t* winners = nullptr;
  Sink sink;
};

/// The gradient of Pool.
struct Unpool {
  Sliding sliding;
  Elements dy;
  const uint8_t* winners = nullptr;
  Sink sink;
};

/// Adds up patches [output pixel, window cell, channel] into the images that they cover.
struct Fold {
  Sliding sliding;
  Elements patches;
  Sink sink;
};

/// Moves images within a frame of another size, which pads them with zeros or crops them.
struct Reframe {
  Images in;
  Images out;
  int shift_down = 0;
  int shift_right = 0;
  Elements from;
  Sink sink;
};

/// Each sample's loss, or its gradient if there are `dlosses`.
struct SampleLoss {
  LossKind kind = LossKind::cross_entropy;
  int samples = 0;
  int width = 0;
  Elements scores;
  const void* targets = nullptr;
  const float* dlosses = nullptr;
  Elements to;
};

/// One group of blocks for every kWarpThreads columns.
struct ColumnSums {
  int rows = 0;
  int columns = 0;
  Elements from;
  Merge merge;
  float* to = nullptr;
};

/// The tensors of a batch norm, or of its gradient if there is a `dy`.
struct Channels {
  int rows = 0;
  int columns = 0;
  float epsilon = 0;
  float minimum = 0;  ///< y is clamped to these, which may be infinite.
  float maximum = 0;
  Elements x;
  Elements dy;
  float* scale = nullptr;
  float* shift = nullptr;
  float* mean = nullptr;
  float* variance = nullptr;
  float* dscale = nullptr;
  float* dshift = nullptr;
};

/// Writes the mean and the variance, or dscale and dshift. Its blocks are grouped like ColumnSums'.
struct ChannelSums {
  Channels in;
  Merge merge;
};

/// Gives y, or dx.
struct NormalizeChannels {
  Channels in;
  Sink sink;
};

struct SquareSum {
  static constexpr int kCapacity = 32;

  struct Tensor {
    Elements elements;
    int64_t count = 0;
    Interval blocks;
  };

  Tensor tensors[kCapacity];
  Merge merge;
  bool adds = false;  ///< To what `to` already holds.
  float* to = nullptr;
};

/// UnitRows, or its gradient if there is a `dy`.
struct ScaleRows {
  int rows = 0;
  int width = 0;
  float length = 1;
  Elements x;
  Elements dy;
  Elements to;
};

/// PairDots, or its gradient if there is a `dy`.
struct PairSums {
  int rows = 0;
  int columns = 0;
  int count = 0;
  int width = 0;
  Elements x;
  Elements dy;
  Elements to;
};

struct SmallProducts {
  int count = 0;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  Elements a;
  Elements b;
  Elements to;
};

/// A Strided in 32 bits, since a GPU has no instruction for 64-bit division.
struct IndexMap {
  IndexMap() = default;
  explicit IndexMap(const Strided& view) : rank(view.rank), offset(static_cast<int>(view.offset)) {
    std::copy_n(view.extents, rank, extents);
    std::copy_n(view.steps, rank, steps);
  }

  int rank = 1;
  int offset = 0;
  uint32_t extents[Strided::kMaxRank] = {};
  int steps[Strided::kMaxRank] = {1};
};

/// Element-wise instructions in one launch. Intermediate results stay in shared memory.
struct ElementwiseProgram {
  /// Keeps the kernel's arguments under 4 KB, and its shared memory under 48 KB.
  static constexpr int kMaxInstructions = 10;

  enum class Opcode : uint8_t { function, activation, activation_gradient };

  /// A tensor if `tensor.data` is set, else the result of an earlier instruction.
  struct Operand {
    Elements tensor;
    IndexMap index_map;
    int instruction_index = 0;
  };

  struct Instruction {
    Opcode opcode = Opcode::function;
    Function function = Function::identity;
    Activation activation = Activation::identity;
    int operand_count = 0;
    Operand operands[3];
    Elements result;  ///< Rounded to its dtype, and stored if `data` is set.
    IndexMap result_index_map;
  };

  int64_t element_count = 0;
  int instruction_count = 0;
  Instruction instructions[kMaxInstructions];
};

/// Reduces each of `part_count` equal runs of the counted axis, giving [outer, part_count, inner].
struct ReduceSlabs {
  Reduction kind = Reduction::sum;
  Slabs slabs;
  int part_count = 1;
  Elements from;
  float* to = nullptr;
};

struct TakeSlices {
  Slabs slabs;
  int64_t picks = 0;
  const float* indices = nullptr;
  Elements whole;
  Elements slices;
};

/// Sorts a Take's indices by the row that each names, keeping the order of those of one row. An
/// invalid index gets the row `row_count`.
struct SortIndices {
  /// The size of `workspace` that the other fields require.
  size_t get_workspace_bytes() const;

  int index_count = 0;
  int row_count = 0;
  const float* indices = nullptr;
  uint32_t* rows = nullptr;       ///< [2, index_count]. The first half receives the sorted rows.
  uint32_t* positions = nullptr;  ///< Likewise, the position of each in `indices`.
  void* workspace = nullptr;
};

/// The gradient of TakeSlices, from the result of SortIndices.
struct SumSlices {
  Slabs slabs;
  int index_count = 0;
  const uint32_t* sorted_rows = nullptr;
  const uint32_t* sorted_positions = nullptr;
  Elements slices;
  Elements table_gradient;
};

/// A Sieve::Sifting. Its passes come in an order that differs from run to run.
struct Sift {
  int width = 0;
  const float* queries = nullptr;
  int query_count = 0;
  const float* items = nullptr;
  int first_item = 0;
  int end_item = 0;
  const float* thresholds = nullptr;
  uint32_t* counts = nullptr;
  size_t room = 0;
  Sieve::Pass* passes = nullptr;
};

void launch(const Pointwise& job, cudaStream_t stream);
void launch(const ConvertVariance& job, cudaStream_t stream);
void launch(const Optimize& job, const UpdateRule& rule, cudaStream_t stream);
void launch(const Moves& job, cudaStream_t stream);
void launch(const Transpose& job, cudaStream_t stream);
void launch(const Gather& job, cudaStream_t stream);
void launch(const Pool& job, cudaStream_t stream);
void launch(const Unpool& job, cudaStream_t stream);
void launch(const Fold& job, cudaStream_t stream);
void launch(const Reframe& job, cudaStream_t stream);
void launch(const SampleLoss& job, cudaStream_t stream);
void launch(const ColumnSums& job, cudaStream_t stream);
void launch(const ChannelSums& job, cudaStream_t stream);
void launch(const NormalizeChannels& job, cudaStream_t stream);
void launch(const SquareSum& job, cudaStream_t stream);
void launch(const ScaleRows& job, cudaStream_t stream);
void launch(const PairSums& job, cudaStream_t stream);
void launch(const SmallProducts& job, cudaStream_t stream);
void launch(const ElementwiseProgram& job, cudaStream_t stream);
void launch(const ReduceSlabs& job, cudaStream_t stream);
void launch(const TakeSlices& job, cudaStream_t stream);
void launch(const SortIndices& job, cudaStream_t stream);
void launch(const SumSlices& job, cudaStream_t stream);
void launch(const Sift& job, cudaStream_t stream);
void launch(const Product& job, cudaStream_t stream);

}  // namespace troupe::gpu
