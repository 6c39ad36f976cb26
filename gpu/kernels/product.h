#pragma once

#include "gpu/kernels/operands.h"

namespace troupe::gpu {

/// One index of a factor: a line (a row of the left factor or a column of the right one), or a
/// place along the summed axis. The element at two terms lies at the sum of their offsets, and is
/// zero if their masks share a bit. That describes a matrix, its transpose, and the patches of
/// padded images alike, so one kernel serves them all, with no division.
struct Term {
  int32_t offset = 0;
  uint32_t mask = 0;
};

TROUPE_FORMULA bool is_inside(Term line, Term depth) { return (line.mask & depth.mask) == 0; }

/// In a factor with winners, the pool cell that must have won for the element to count.
TROUPE_FORMULA uint8_t pool_cell(Term line, Term depth) {
  return static_cast<uint8_t>(line.mask | depth.mask);
}

struct Factor {
  const void* data = nullptr;
  const uint8_t* winners = nullptr;  ///< If set, `data` is a max pool's gradient, not yet spread.
  const Term* lines = nullptr;       ///< Padded to whole tiles.
  const Term* depths = nullptr;      ///< Padded to whole slices.
};

/// A matrix product on tensor cores, built for latency: a block makes one small tile, and its
/// warps share out the summed axis. It needs compute capability 8.0.
struct Product {
  static constexpr int kTile = 32;
  static constexpr int kSlice = 16;  ///< How much of the summed axis a warp takes at a time.
  static constexpr int kPoolCells = 4;
  static constexpr int kSumsPerThread = kTile * kTile / kBlockThreads;

  DType dtype = DType::f32;
  bool allows_tf32 = false;  ///< Else f32 factors are multiplied without tensor cores.
  Factor left;
  Factor right;  ///< At most one of the two has winners.
  int rows = 0;
  int columns = 0;
  int slices = 0;
  int warps = kBlockWarps;  ///< Of a block. Fewer only if the merge has one part.
  Merge merge;
  Sink sink;
  uint8_t* winners = nullptr;  ///< If set, only the maximum of each kPoolCells rows is kept.
};

}  // namespace troupe::gpu
