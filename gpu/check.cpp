#include "gpu/check.h"

#include "runtime/core/error.h"

namespace troupe::gpu {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  // Left in place, the error would be blamed on the next library call.
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) {
    throw InputError("CUDA ran out of memory while {}", doing);
  }
  throw RunError("CUDA failed while {}: {}", doing, cudaGetErrorString(status));
}

}  // namespace troupe::gpu
