#pragma once

#include <memory>
#include <string>

#include "runtime/graph/backend.h"

namespace troupe {

/// Computes on the calling thread and `threads - 1` more. The same inputs give the same bits for
/// one thread count and instruction set. Throws InputError unless `threads` is from 1 to 1024.
std::unique_ptr<Backend> make_cpu_backend(int threads);

/// For people, as "AVX-512, native bf16, oneDNN 2.6.3".
std::string cpu_description();

}  // namespace troupe
