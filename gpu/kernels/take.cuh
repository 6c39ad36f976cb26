#pragma once

#include "gpu/kernels/device.cuh"

// Take and its gradient, with a thread for each element of the slices.
namespace troupe::gpu {

struct SliceElement {
  __device__ SliceElement(const Slabs& slabs, uint32_t index_count)
      : column(thread_index() % uint32_t(slabs.inner)),
        position(thread_index() / uint32_t(slabs.inner) % index_count),
        slab(thread_index() / uint32_t(slabs.inner) / index_count) {}

  uint32_t column, position, slab;
};

__global__ void take_slices(TakeSlices job) {
  const Slabs slabs = job.slabs;
  const auto [column, position, slab] = SliceElement(slabs, job.picks);
  if (slab >= slabs.outer) return;
  const int64_t row = formula::row_named(job.indices[position], slabs.count);
  store(
      job.slices, thread_index(),
      row < 0 ? nanf("") : load(job.whole, int((slab * slabs.count + row) * slabs.inner + column)));
}

void launch(const TakeSlices& job, cudaStream_t stream) {
  start(take_slices, grid_of(job.slabs.outer * job.picks * job.slabs.inner), stream, job);
}

/// The thread of a row's first index sums all of that row's slices, in the order of the indices.
__global__ void sum_slices(SumSlices job) {
  constexpr int kLoadCount = 8;
  const Slabs slabs = job.slabs;
  const auto [column, first, slab] = SliceElement(slabs, job.index_count);
  if (slab >= slabs.outer) return;
  const uint32_t row = job.sorted_rows[first];
  if (row == slabs.count || (first > 0 && job.sorted_rows[first - 1] == row)) return;
  float sum = 0;
  int at[kLoadCount] = {};
  for (uint32_t next = first; at[kLoadCount - 1] != kNowhere; next += kLoadCount) {
    for (int i = 0; i < kLoadCount; ++i) {
      const bool is_same_row = next + i < job.index_count && job.sorted_rows[next + i] == row;
      at[i] = is_same_row
                  ? int((slab * job.index_count + job.sorted_positions[next + i]) * slabs.inner +
                        column)
                  : kNowhere;
    }
    float terms[kLoadCount];
    load(job.slices, at, terms);
    for (const float term : terms) sum += term;
  }
  store(job.table_gradient, int((slab * slabs.count + row) * slabs.inner + column), sum);
}

void launch(const SumSlices& job, cudaStream_t stream) {
  const Slabs slabs = job.slabs;
  const size_t element_bytes = size_of(job.table_gradient.dtype);
  check(cudaMemsetAsync(job.table_gradient.data, 0,
                        slabs.outer * slabs.count * slabs.inner * element_bytes, stream),
        "clearing a gradient");
  start(sum_slices, grid_of(slabs.outer * job.index_count * slabs.inner), stream, job);
}

}  // namespace troupe::gpu
