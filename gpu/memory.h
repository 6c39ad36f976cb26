#pragma once

#include "runtime/core/buffer.h"

namespace troupe::gpu {

/// Zeroed memory on the calling thread's GPU. Throws InputError if there is too little.
Buffer allocate_device(size_t bytes);
/// A copy of `bytes` on the calling thread's GPU, complete on return.
Buffer upload(std::span<const std::byte> bytes);
/// Zeroed host memory that every GPU's kernels can reach, at the same address.
Buffer allocate_pinned(size_t bytes);

size_t free_device_bytes();
/// Whether `buffer` is host memory that kernels can reach.
bool is_pinned(const Buffer& buffer);

}  // namespace troupe::gpu
