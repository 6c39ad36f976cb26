#pragma once

#include <cublasLt.h>
#include <cudnn.h>

#include <mutex>

#include "gpu/check.h"
#include "gpu/module.h"

namespace troupe::gpu {

void check(cudnnStatus_t status, const char* doing);
void check(cublasStatus_t status, const char* doing);

/// Held to capture a graph, and to make or destroy a library's handle. Those may wait for the
/// whole GPU, which would spoil a capture on any thread of the process.
std::unique_lock<std::mutex> exclude_captures();

/// One stream of one GPU, and the library handles that go with it.
class Device {
 public:
  Device(int gpu, CudaKernels kernels);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  int gpu() const { return gpu_; }
  /// Makes this the calling thread's GPU.
  void enter() const;
  cudaStream_t stream() const { return stream_.get(); }
  void copy(void* to, const void* from, size_t bytes) const;
  void finish() const;

  /// Compute capability 8.0 brought tensor cores for bf16 and TF32.
  bool has_bf16() const { return compute_major_ >= 8; }
  bool uses_own_kernels() const { return has_bf16() && kernels_ == CudaKernels::fastest; }

  /// Handles are made on first use: they are slow to make, and shards and small models need none.
  cudnnHandle_t cudnn();
  cublasLtHandle_t cublas();

 private:
  int gpu_;
  CudaKernels kernels_;
  int compute_major_ = 0;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cudnnHandle_t, cudnnDestroy> cudnn_;
  Owned<cublasLtHandle_t, cublasLtDestroy> cublas_;
};

/// Calls a library's function that makes a handle, and owns the result as `Owner`.
template <class Owner, class Create, class... Args>
Owner create(const char* doing, Create make, Args... args) {
  typename Owner::pointer handle = nullptr;
  check(make(&handle, args...), doing);
  return Owner(handle);
}

}  // namespace troupe::gpu
