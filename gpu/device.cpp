#include "gpu/device.h"

#include "runtime/core/error.h"

namespace troupe::gpu {

void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw RunError("cuDNN failed while {}: {}", doing, cudnnGetErrorString(status));
}

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw RunError("cuBLASLt failed while {}: {}", doing, cublasLtGetStatusString(status));
}

std::unique_lock<std::mutex> exclude_captures() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

Device::Device(int gpu, CudaKernels kernels) : gpu_(gpu), kernels_(kernels) {
  enter();
  check(cudaDeviceGetAttribute(&compute_major_, cudaDevAttrComputeCapabilityMajor, gpu),
        "reading the GPU's properties");
  stream_ = create<decltype(stream_)>("making a stream", cudaStreamCreateWithFlags,
                                      cudaStreamNonBlocking);
}

Device::~Device() {
  cudaSetDevice(gpu_);
  cudaStreamSynchronize(stream());
  const auto lock = exclude_captures();
  cudnn_.reset();
  cublas_.reset();
}

void Device::enter() const { check(cudaSetDevice(gpu_), "opening the GPU"); }

void Device::copy(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying");
}

void Device::finish() const { check(cudaStreamSynchronize(stream()), "running on the GPU"); }

cudnnHandle_t Device::cudnn() {
  if (!cudnn_) {
    const auto lock = exclude_captures();
    cudnn_ = create<decltype(cudnn_)>("starting", cudnnCreate);
    check(cudnnSetStream(cudnn_.get(), stream()), "starting");
  }
  return cudnn_.get();
}

cublasLtHandle_t Device::cublas() {
  if (!cublas_) {
    const auto lock = exclude_captures();
    cublas_ = create<decltype(cublas_)>("starting", cublasLtCreate);
  }
  return cublas_.get();
}

}  // namespace troupe::gpu
