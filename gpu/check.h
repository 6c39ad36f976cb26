#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

namespace troupe::gpu {

/// Throws unless `status` is success: InputError if memory ran out, and else RunError.
void check(cudaError_t status, const char* doing);

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

/// Owns a handle of one of NVIDIA's libraries.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

}  // namespace troupe::gpu
