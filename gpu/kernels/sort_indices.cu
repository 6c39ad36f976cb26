// A translation unit of its own, since CUB is slow to compile and this seldom changes.
#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "gpu/check.h"
#include "gpu/kernels/kernels.h"

namespace troupe::gpu {
namespace {

constexpr const char* kSorting = "sorting indices";

__global__ void write_unsorted_positions(SortIndices job) {
  const uint32_t position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= job.index_count) return;
  const int64_t row = formula::row_named(job.indices[position], job.row_count);
  job.rows[job.index_count + position] = row < 0 ? job.row_count : row;
  job.positions[job.index_count + position] = position;
}

/// With a null `workspace`, CUB only sets `workspace_bytes`.
void sort_pairs(const SortIndices& job, void* workspace, size_t& workspace_bytes,
                cudaStream_t stream) {
  check(cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, job.rows + job.index_count,
                                        job.rows, job.positions + job.index_count, job.positions,
                                        job.index_count, 0, std::bit_width<uint32_t>(job.row_count),
                                        stream),
        kSorting);
}

}  // namespace

size_t SortIndices::get_workspace_bytes() const {
  size_t workspace_bytes = 0;
  sort_pairs(*this, nullptr, workspace_bytes, nullptr);
  return workspace_bytes;
}

void launch(const SortIndices& job, cudaStream_t stream) {
  write_unsorted_positions<<<ceil_div(job.index_count, kBlockThreads), kBlockThreads, 0, stream>>>(
      job);
  check(cudaGetLastError(), kSorting);
  size_t workspace_bytes = job.get_workspace_bytes();
  sort_pairs(job, job.workspace, workspace_bytes, stream);
}

}  // namespace troupe::gpu
