#include "gpu/memory.h"

#include <cstring>

#include "gpu/check.h"
#include "runtime/core/error.h"

namespace troupe::gpu {
namespace {

double to_mib(size_t bytes) { return static_cast<double>(bytes) / (1U << 20U); }

Buffer allocate_unset(size_t bytes) {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "finding the GPU");
  if (bytes == 0) return {nullptr, nullptr, 0, gpu};
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw InputError(
        "GPU {} is out of memory: {:.1f} MiB more are needed, and {:.1f} MiB are free; use a "
        "smaller batch or model, or fewer workers",
        gpu, to_mib(bytes), to_mib(free_device_bytes()));
  }
  check(status, "allocating GPU memory");
  return {std::shared_ptr<void>(data, &cudaFree), data, bytes, gpu};
}

/// Memory is filled on the thread's own stream, so as not to wait for any back end's work.
void finish_filling(cudaError_t status) {
  check(status, "filling GPU memory");
  check(cudaStreamSynchronize(cudaStreamPerThread), "filling GPU memory");
}

}  // namespace

Buffer allocate_device(size_t bytes) {
  Buffer buffer = allocate_unset(bytes);
  if (bytes > 0) finish_filling(cudaMemsetAsync(buffer.data(), 0, bytes, cudaStreamPerThread));
  return buffer;
}

Buffer upload(std::span<const std::byte> bytes) {
  Buffer buffer = allocate_unset(bytes.size());
  finish_filling(cudaMemcpyAsync(buffer.data(), bytes.data(), bytes.size(), cudaMemcpyHostToDevice,
                                 cudaStreamPerThread));
  return buffer;
}

Buffer allocate_pinned(size_t bytes) {
  if (bytes == 0) return {};
  void* data = nullptr;
  check(cudaHostAlloc(&data, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
        "pinning host memory");
  std::memset(data, 0, bytes);
  return {std::shared_ptr<void>(data, &cudaFreeHost), data, bytes};
}

size_t free_device_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measuring GPU memory");
  return free;
}

bool is_pinned(const Buffer& buffer) {
  if (buffer.memory() != kHostMemory) return false;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, buffer.data()), "looking up a buffer");
  return attributes.type == cudaMemoryTypeHost && attributes.devicePointer == buffer.data();
}

}  // namespace troupe::gpu
