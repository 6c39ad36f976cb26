#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/backend.h"

// All that the CUDA module shows to the program that loads it. No CUDA type appears here.
namespace troupe {

struct GpuInfo {
  std::string name;
  size_t memory_bytes = 0;
  int compute_major = 0;
  int compute_minor = 0;
};

/// Which kernels multiply matrices, convolve and normalize.
enum class CudaKernels : uint8_t {
  fastest,    ///< Our own where they are quicker, and NVIDIA's libraries for the rest.
  libraries,  ///< NVIDIA's for every shape, as on a GPU below compute capability 8.0.
};

/// Each function throws InputError if the driver or the GPU cannot serve it.
struct CudaEntry {
  std::vector<GpuInfo> (*gpus)();
  std::string (*versions)();
  std::unique_ptr<Backend> (*make_backend)(int gpu, CudaKernels kernels);
};

/// The module exports its CudaEntry under this name.
inline constexpr const char* kCudaEntrySymbol = "troupe_cuda_entry";

}  // namespace troupe
