#pragma once

#include <filesystem>
#include <string>

namespace troupe {

/// The CURVE key pair that all nodes of a job share, in Z85. Neither half may be shown.
struct Key {
  std::string secret;
  std::string public_half;

  static Key generate();
  /// These two throw InputError. The file is new, and only its owner can read it.
  static Key read(const std::filesystem::path& file);
  void write(const std::filesystem::path& file) const;

  std::string file_text() const { return secret + "\n"; }
};

}  // namespace troupe
