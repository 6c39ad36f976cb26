#pragma once

#include "gpu/kernels/reductions.cuh"
#include "runtime/graph/formulas/vectors.h"

// The kernels that compare vectors.
namespace troupe::gpu {

__device__ inline int warp_index() { return thread_index() / kWarpThreads; }
__device__ inline int lane_index() { return threadIdx.x % kWarpThreads; }

/// A warp takes a row.
__global__ void scale_rows(const __grid_constant__ ScaleRows job) {
  if (warp_index() >= job.rows) return;
  const int first = warp_index() * job.width + lane_index();
  const int end = (warp_index() + 1) * job.width;
  const bool is_gradient = job.dy.data != nullptr;
  float squares = 0;
  float along = 0;
  for (int at = first; at < end; at += kWarpThreads) {
    const float x = load(job.x, at);
    squares += x * x;
    if (is_gradient) along += x * load(job.dy, at);
  }
  const float inverse = formula::inverse_length(warp_sum(squares));
  along = warp_sum(along);
  for (int at = first; at < end; at += kWarpThreads) {
    const float x = load(job.x, at);
    const float unit =
        is_gradient ? formula::unit_slope(load(job.dy, at), x, along, inverse) : x * inverse;
    store(job.to, {at}, {job.length * unit});
  }
}

void launch(const ScaleRows& job, cudaStream_t stream) {
  start(scale_rows, grid_of(int64_t{job.rows} * kWarpThreads), stream, job);
}

/// A warp takes a row, and a lane one element of each of its vectors.
__global__ void pair_sums(const __grid_constant__ PairSums job) {
  const int row = warp_index();
  if (row >= job.rows) return;
  const int first = row * job.columns;
  const int end = first + job.count * job.width;
  const bool is_gradient = job.dy.data != nullptr;
  float total = 0;
  for (int element = lane_index(); element < job.width; element += kWarpThreads) {
    float sum = 0;
    float squares = 0;
    for (int at = first + element; at < end; at += job.width) {
      const float x = load(job.x, at);
      sum += x;
      squares += x * x;
    }
    total += formula::pair_products(sum, squares);
    for (int at = first + element; is_gradient && at < end; at += job.width)
      store(job.to, {at}, {load(job.dy, row) * (sum - load(job.x, at))});
  }
  total = warp_sum(total);
  if (!is_gradient) return store(job.to, {lane_index() == 0 ? row : kNowhere}, {total});
  for (int at = end + lane_index(); at < first + job.columns; at += kWarpThreads)
    store(job.to, {at}, {0.0F});
}

void launch(const PairSums& job, cudaStream_t stream) {
  start(pair_sums, grid_of(int64_t{job.rows} * kWarpThreads), stream, job);
}

/// A thread takes a number of the result.
__global__ void small_products(const __grid_constant__ SmallProducts job) {
  const uint32_t at = thread_index();
  if (at >= job.count * job.rows * job.columns) return;
  const int matrix = at / (job.rows * job.columns);
  const int row = at / job.columns % job.rows;
  const int column = at % job.columns;
  float sum = 0;
  for (int k = 0; k < job.depth; ++k) {
    const int in_a = job.transpose_a ? k * job.rows + row : row * job.depth + k;
    const int in_b = job.transpose_b ? column * job.depth + k : k * job.columns + column;
    sum += load(job.a, matrix * job.rows * job.depth + in_a) *
           load(job.b, matrix * job.depth * job.columns + in_b);
  }
  store(job.to, {int(at)}, {sum});
}

void launch(const SmallProducts& job, cudaStream_t stream) {
  start(small_products, grid_of(int64_t{job.count} * job.rows * job.columns), stream, job);
}

inline constexpr int kSiftSide = 16;    ///< A block's threads stand in a square of this side.
inline constexpr int kSiftRepeats = 4;  ///< Each takes this many queries, and as many items.
inline constexpr int kSiftTile = kSiftSide * kSiftRepeats;
static_assert(kSiftSide * kSiftSide == kBlockThreads);

__global__ void sift_items(const __grid_constant__ Sift job) {
  __shared__ float queries[kSiftTile][kSiftSide + 1];
  __shared__ float items[kSiftTile][kSiftSide + 1];
  const int across = threadIdx.x % kSiftSide;
  const int down = threadIdx.x / kSiftSide;
  const int first_query = blockIdx.y * kSiftTile;
  const int first_item = job.first_item + blockIdx.x * kSiftTile;
  const auto element = [&](const float* matrix, int row, int end_row, int column) {
    return row < end_row && column < job.width ? matrix[int64_t{row} * job.width + column] : 0.0F;
  };
  float sums[kSiftRepeats][kSiftRepeats] = {};
  for (int first = 0; first < job.width; first += kSiftSide) {
    for (int row = down; row < kSiftTile; row += kSiftSide) {
      queries[row][across] =
          element(job.queries, first_query + row, job.query_count, first + across);
      items[row][across] = element(job.items, first_item + row, job.end_item, first + across);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kSiftSide; ++k) {
      for (int q = 0; q < kSiftRepeats; ++q) {
        for (int i = 0; i < kSiftRepeats; ++i)
          sums[q][i] += queries[q * kSiftSide + down][k] * items[i * kSiftSide + across][k];
      }
    }
    __syncthreads();
  }
  for (int q = 0; q < kSiftRepeats; ++q) {
    for (int i = 0; i < kSiftRepeats; ++i) {
      const int query = first_query + q * kSiftSide + down;
      const int item = first_item + i * kSiftSide + across;
      if (query >= job.query_count || item >= job.end_item || sums[q][i] <= job.thresholds[query])
        continue;
      const uint32_t place = atomicAdd(&job.counts[query], 1U);
      if (place < job.room) job.passes[query * job.room + place] = {sums[q][i], uint32_t(item)};
    }
  }
}

void launch(const Sift& job, cudaStream_t stream) {
  check(cudaMemsetAsync(job.counts, 0, job.query_count * sizeof(uint32_t), stream),
        "clearing counts");
  const dim3 tiles(ceil_div(job.end_item - job.first_item, kSiftTile),
                   ceil_div(job.query_count, kSiftTile));
  start(sift_items, {tiles}, stream, job);
}

}  // namespace troupe::gpu
