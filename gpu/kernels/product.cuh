#pragma once

#include <bit>
#include <type_traits>

#include "gpu/kernels/device.cuh"

// Factors go straight from memory into the registers of mma.m16n8k8, as TF32, which holds any bf16
// exactly. A lane holds the lines `lane / 4 + 8 * i` of each factor, at two places in every eight
// along the summed axis. Which two does not matter, so long as both factors agree. In full f32 the
// same fragments are multiplied with FMA instructions instead.
namespace troupe::gpu {

inline constexpr int kLaneLines = Product::kTile / 8;
inline constexpr int kLaneDepths = Product::kSlice / 4;
/// The pitch of a tile in shared memory, at which a warp's stores fall in different banks.
inline constexpr int kTilePitch = Product::kTile + 8;
inline constexpr int kTileFloats = Product::kTile * kTilePitch;

/// A lane's part of a tile: [16 rows][8 columns][the instruction's four results].
using TileSums = float[2][kLaneLines][4];
using Fragment = uint32_t[kLaneLines][kLaneDepths];

enum class FactorFormat : uint8_t { f32, tf32, bf16 };

/// Converts a stored element to the bits of the f32 that is multiplied.
template <FactorFormat kFormat>
__device__ uint32_t convert_factor(uint32_t bits) {
  if constexpr (kFormat == FactorFormat::bf16) bits <<= 16U;
#if __CUDA_ARCH__ >= 800
  if constexpr (kFormat == FactorFormat::tf32) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(std::bit_cast<float>(bits)));
  }
#endif
  return bits;
}

/// Zero unless `is_wanted`. Written in C++, each load reads its base address from constant memory
/// anew, under the same condition.
template <class T>
__device__ uint32_t load_if(bool is_wanted, const T* address) {
  uint32_t bits = 0;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p ld.global.u%3 %0, [%2]; }"
               : "+r"(bits)
               : "r"(uint32_t{is_wanted}), "l"(address), "n"(8 * sizeof(T)));
  return bits;
}

__device__ inline void multiply(const Fragment& a, const Fragment& b, TileSums& sums) {
#if __CUDA_ARCH__ >= 800
  for (int k = 0; k < kLaneDepths; k += 2) {
    for (int m = 0; m < 2; ++m) {
      for (int n = 0; n < kLaneLines; ++n) {
        float (&sum)[4] = sums[m][n];
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a[2 * m][k]), "r"(a[2 * m + 1][k]), "r"(a[2 * m][k + 1]),
              "r"(a[2 * m + 1][k + 1]), "r"(b[n][k]), "r"(b[n][k + 1]));
      }
    }
  }
#else
  __trap();
#endif
}

__device__ inline float4 to_float4(const uint32_t (&bits)[4]) {
  return {__uint_as_float(bits[0]), __uint_as_float(bits[1]), __uint_as_float(bits[2]),
          __uint_as_float(bits[3])};
}

/// The lanes exchange their fragments through `staging`, the warp's tile in shared memory.
__device__ inline void multiply_f32(const Fragment& a, const Fragment& b, TileSums& sums,
                                    float* staging) {
  constexpr int kQuadCount = Product::kSlice / 4;
  constexpr int kPitch = kQuadCount + 1;  // Spreads a warp's lines over the banks.
  static_assert(2 * Product::kTile * kPitch * 4 <= kTileFloats);
  const int lane = threadIdx.x % kWarpThreads;
  float4* left = reinterpret_cast<float4*>(staging);
  float4* right = left + Product::kTile * kPitch;
  for (int i = 0; i < kLaneLines; ++i) {
    const int index = (lane / 4 + 8 * i) * kPitch + lane % 4;
    left[index] = to_float4(a[i]);
    right[index] = to_float4(b[i]);
  }
  __syncwarp();
#pragma unroll 1
  for (int quad = 0; quad < kQuadCount; ++quad) {
    float4 rows[kLaneLines];
    for (int i = 0; i < kLaneLines; ++i) rows[i] = left[(lane / 4 + 8 * i) * kPitch + quad];
#pragma unroll
    for (int j = 0; j < 2 * kLaneLines; ++j) {
      const float4 column = right[(j / 2 * 8 + lane % 4 * 2 + j % 2) * kPitch + quad];
      for (int i = 0; i < kLaneLines; ++i) {
        float& sum = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
        sum = fmaf(rows[i].y, column.y, fmaf(rows[i].x, column.x, sum));
        sum = fmaf(rows[i].w, column.w, fmaf(rows[i].z, column.z, sum));
      }
    }
  }
  __syncwarp();
}

/// Reads a lane's part of one tile of a factor, a slice at a time.
template <FactorFormat kFormat, bool kHasWinners>
class FactorReader {
  using Stored = std::conditional_t<kFormat == FactorFormat::bf16, uint16_t, uint32_t>;

 public:
  __device__ FactorReader(const Factor& factor, int first_line) : factor_(factor) {
    const auto* lines = reinterpret_cast<const int2*>(factor.lines) + first_line + lane() / 4;
    for (int i = 0; i < kLaneLines; ++i) lines_[i] = std::bit_cast<Term>(__ldg(lines + 8 * i));
  }

  __device__ void seek(int slice) {
    const auto* pairs = reinterpret_cast<const int4*>(factor_.depths + slice * Product::kSlice);
    for (int k = 0; k < kLaneDepths; k += 2) {
      const int4 pair = __ldg(pairs + 2 * k + lane() % 4);
      depths_[k] = {pair.x, uint32_t(pair.y)};
      depths_[k + 1] = {pair.z, uint32_t(pair.w)};
    }
  }

  __device__ void read(Fragment& fragment) const {
    for (int i = 0; i < kLaneLines; ++i) {
      for (int k = 0; k < kLaneDepths; ++k) fragment[i][k] = element(lines_[i], depths_[k]);
    }
  }

 private:
  __device__ static int lane() { return threadIdx.x % kWarpThreads; }

  __device__ uint32_t element(Term line, Term depth) const {
    const int at = line.offset + depth.offset;
    const bool inside = is_inside(line, depth);
    uint32_t bits = load_if(inside, static_cast<const Stored*>(factor_.data) + at);
    if constexpr (kHasWinners) {
      if (load_if(inside, factor_.winners + at) != pool_cell(line, depth)) bits = 0;
    }
    return convert_factor<kFormat>(bits);
  }

  const Factor& factor_;
  Term lines_[kLaneLines];
  Term depths_[kLaneDepths];
};

__device__ inline void spill(const TileSums& sums, float* tile) {
  const int lane = threadIdx.x % kWarpThreads;
  for (int i = 0; i < kLaneLines; ++i) {
    for (int n = 0; n < kLaneLines; ++n) {
      const float* pair = &sums[i / 2][n][i % 2 * 2];
      float* to = tile + (lane / 4 + 8 * i) * kTilePitch + 8 * n + lane % 4 * 2;
      *reinterpret_cast<float2*>(to) = {pair[0], pair[1]};
    }
  }
}

/// Stores the sums of consecutive rows in one column, or only their maximum.
__device__ inline void store_rows(const Product& job, int row, int column,
                                  float (&sums)[Product::kSumsPerThread]) {
  static_assert(Product::kPoolCells == Product::kSumsPerThread);
  if (row >= job.rows || column >= job.columns) return;
  if (job.winners == nullptr) {
    int at[Product::kSumsPerThread];
    for (int i = 0; i < Product::kSumsPerThread; ++i) {
      at[i] = row + i < job.rows ? (row + i) * job.columns + column : kNowhere;
    }
    return store(job.sink, at, sums);
  }
  float best = sums[0];
  int winner = 0;
  for (int cell = 1; cell < Product::kPoolCells; ++cell) {
    if (!beats(sums[cell], best)) continue;
    best = sums[cell];
    winner = cell;
  }
  const int at = row / Product::kPoolCells * job.columns + column;
  job.winners[at] = winner;
  store(job.sink, at, best);
}

/// Adds up the `count` tiles that the block's warps left, then those of the other blocks.
__device__ inline void finish_tile(const Product& job, const float* tiles, int count, int top,
                                   int left) {
  constexpr int kRows = Product::kSumsPerThread;
  const int column = threadIdx.x % kWarpThreads;
  for (int row = threadIdx.x / kWarpThreads * kRows; row < Product::kTile;
       row += job.warps * kRows) {
    float sums[kRows] = {};
    for (int tile = 0; tile < count; ++tile) {
      const float* from = tiles + tile * kTileFloats + row * kTilePitch + column;
      for (int i = 0; i < kRows; ++i) sums[i] += from[i * kTilePitch];
    }
    if (!merge_blocks(job.merge, blockIdx.x, blockIdx.y, sums)) return;
    store_rows(job, top + row, left + column, sums);
  }
}

template <FactorFormat kFormat, bool kLeftWinners, bool kRightWinners>
__global__ __launch_bounds__(kBlockThreads, 2) void product(const __grid_constant__ Product job) {
  extern __shared__ __align__(16) float tiles[];
  const int across = ceil_div(job.columns, Product::kTile);
  const int top = blockIdx.x / across * Product::kTile;
  const int left = blockIdx.x % across * Product::kTile;
  const int warp = threadIdx.x / kWarpThreads;
  const int share = ceil_div(job.slices, gridDim.y);
  const int first = blockIdx.y * share;
  const int end = min(first + share, job.slices);

  if (first + warp < end) {
    FactorReader<kFormat, kLeftWinners> a(job.left, top);
    FactorReader<kFormat, kRightWinners> b(job.right, left);
    TileSums sums = {};
    a.seek(first + warp);
    b.seek(first + warp);
    for (int slice = first + warp; slice < end; slice += job.warps) {
      Fragment a_part;
      Fragment b_part;
      a.read(a_part);
      b.read(b_part);
      const int next = min(slice + job.warps, end - 1);
      a.seek(next);
      b.seek(next);
      if constexpr (kFormat == FactorFormat::f32) {
        multiply_f32(a_part, b_part, sums, tiles + warp * kTileFloats);
      } else {
        multiply(a_part, b_part, sums);
      }
    }
    spill(sums, tiles + warp * kTileFloats);
  }
  __syncthreads();
  finish_tile(job, tiles, min(job.warps, end - first), top, left);
}

template <FactorFormat kFormat>
auto product_for(const Product& job) {
  if (job.left.winners != nullptr) return product<kFormat, true, false>;
  if (job.right.winners != nullptr) return product<kFormat, false, true>;
  return product<kFormat, false, false>;
}

void launch(const Product& job, cudaStream_t stream) {
  const int tiles = ceil_div(job.rows, Product::kTile) * ceil_div(job.columns, Product::kTile);
  const Grid grid{dim3(tiles, job.merge.parts), job.warps * kWarpThreads,
                  job.warps * kTileFloats * sizeof(float)};
  const auto kernel = job.dtype == DType::bf16 ? product_for<FactorFormat::bf16>(job)
                      : job.allows_tf32        ? product_for<FactorFormat::tf32>(job)
                                               : product_for<FactorFormat::f32>(job);
  start(kernel, grid, stream, job);
}

}  // namespace troupe::gpu
