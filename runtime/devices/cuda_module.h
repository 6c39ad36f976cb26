#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "gpu/module.h"

namespace troupe {

/// Where the parts of the CUDA back end are looked for.
struct CudaSearch {
  std::filesystem::path module;        ///< Empty in a build without CUDA.
  std::string driver;                  ///< File name of the driver's library.
  std::vector<std::string> libraries;  ///< File names of NVIDIA's libraries that the module needs.
  /// Searched for those libraries, a few levels deep, before the loader's path. May be empty.
  std::filesystem::path library_folder;

  /// The module in `../lib` from this library or program, and the folder that TROUPE_CUDA_LIBS
  /// names.
  static CudaSearch standard();
};

/// The CUDA back end, loaded at run time. It stays loaded until the process ends.
class CudaModule {
 public:
  /// Throws InputError with a one-line cause. That is quick on a host without a driver.
  static CudaModule load(const CudaSearch& search = CudaSearch::standard());

  /// The visible GPUs, by ordinal. There is at least one.
  std::vector<GpuInfo> gpus() const { return entry_->gpus(); }
  /// For people, as "driver for CUDA 13.0, cuBLASLt 13.1.0, cuDNN 9.19.0".
  std::string versions() const { return entry_->versions(); }
  /// A back end with a stream of its own.
  std::unique_ptr<Backend> make_backend(int gpu, CudaKernels kernels = CudaKernels::fastest) const {
    return entry_->make_backend(gpu, kernels);
  }

 private:
  explicit CudaModule(const CudaEntry* entry) : entry_(entry) {}

  const CudaEntry* entry_;
};

}  // namespace troupe
