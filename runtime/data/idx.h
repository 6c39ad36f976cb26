#pragma once

#include <filesystem>

#include "runtime/core/tensor.h"

namespace troupe {

/// Reads an IDX file, gzipped or not. Unsigned bytes stay u8; all other types become f32. Throws
/// InputError for a file that is missing, damaged, empty, or holds a number that is not finite.
Tensor read_idx(const std::filesystem::path& file);

}  // namespace troupe
