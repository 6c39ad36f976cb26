#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/core/file.h"

namespace troupe::testing {

class ScratchFolder : public PrivateFolder {
 public:
  /// Creates a file, and the folders above it, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;
};

std::string read_text(const std::filesystem::path& file);

}  // namespace troupe::testing
