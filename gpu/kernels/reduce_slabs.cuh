#pragma once

#include <bit>

#include "gpu/kernels/device.cuh"

namespace troupe::gpu {

/// The reduction of some elements of the counted axis.
struct PartialReduction {
  float value = 0;
  int index = kNowhere;  ///< Of the first maximum, or of any element. kNowhere if there is none.

  __device__ void merge(Reduction kind, PartialReduction other) {
    if (other.index == kNowhere) return;
    if (index == kNowhere) {
      *this = other;
      return;
    }
    const bool is_tie = other.value == value || (isnan(other.value) && isnan(value));
    if (is_tie ? other.index < index : beats(other.value, value)) index = other.index;
    value = formula::fold(kind, value, other.value);
  }
};

/// A group of `group_rows` by `group_columns` threads reduces that many neighbouring columns of one
/// part. Both are powers of two.
__global__ void reduce_slabs(ReduceSlabs job, int group_rows, int group_columns) {
  constexpr int kLoadCount = 4;
  __shared__ float values[kBlockThreads];
  __shared__ int indices[kBlockThreads];
  const int count = job.slabs.count;
  const int inner = job.slabs.inner;
  const int column_group_count = ceil_div(inner, group_columns);
  const int group_size = group_rows * group_columns;
  const uint32_t group = blockIdx.x * (kBlockThreads / group_size) + threadIdx.x / group_size;
  const int group_row = threadIdx.x / group_columns % group_rows;
  const int column = group % column_group_count * group_columns + threadIdx.x % group_columns;
  const uint32_t output_row = group / column_group_count;
  const uint32_t slab = output_row / job.part_count;
  const bool is_active = slab < job.slabs.outer && column < inner;
  const int part_length = ceil_div(job.slabs.count, job.part_count);
  const uint32_t first = output_row % job.part_count * part_length;
  const uint32_t end = is_active ? min(first + part_length, count) : 0;

  PartialReduction partial;
  for (uint32_t row = first + group_row; row < end; row += kLoadCount * group_rows) {
    int at[kLoadCount];
    for (int i = 0; i < kLoadCount; ++i) {
      const uint32_t k = row + i * group_rows;
      at[i] = k < end ? int(slab * count + k) * inner + column : kNowhere;
    }
    float x[kLoadCount];
    load(job.from, at, x);
    for (int i = 0; i < kLoadCount; ++i)
      partial.merge(job.kind, {x[i], at[i] == kNowhere ? kNowhere : int(row + i * group_rows)});
  }
  for (int half = group_rows / 2; half > 0; half /= 2) {
    if (group_row >= half && group_row < 2 * half) {
      values[threadIdx.x] = partial.value;
      indices[threadIdx.x] = partial.index;
    }
    __syncthreads();
    const int other = threadIdx.x + half * group_columns;
    if (group_row < half) partial.merge(job.kind, {values[other], indices[other]});
  }
  if (is_active && group_row == 0) {
    job.to[output_row * inner + column] =
        job.kind == Reduction::place_of_maximum ? float(partial.index) : partial.value;
  }
}

void launch(const ReduceSlabs& job, cudaStream_t stream) {
  constexpr int64_t kMinElementsPerThread = 4;
  const auto clamp_group_size = [](int64_t thread_count, int limit) {
    return static_cast<int>(std::bit_ceil<uint32_t>(std::min<int64_t>(thread_count, limit)));
  };
  const int group_columns = clamp_group_size(job.slabs.inner, kWarpThreads);
  const int group_rows =
      clamp_group_size(ceil_div(job.slabs.count, job.part_count * kMinElementsPerThread),
                       kBlockThreads / group_columns);
  const int64_t group_count =
      job.slabs.outer * job.part_count * ceil_div(job.slabs.inner, group_columns);
  start(reduce_slabs, grid_of(group_count * group_rows * group_columns), stream, job, group_rows,
        group_columns);
}

}  // namespace troupe::gpu
