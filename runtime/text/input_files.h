#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "runtime/core/checksum.h"

namespace troupe {

using Paths = std::vector<std::filesystem::path>;

/// The files that `patterns` name, each a file, a folder or a glob. In a
/// folder, names that start with `.` or `_` are left out. Throws InputError if one names nothing,
/// or if a file is named twice.
Paths find_files(const Paths& patterns);

/// A text that changes whenever one of the files does.
std::string stamp_of(const Paths& files);

/// Follows one pass over a job's files.
class Intake {
 public:
  struct Listener {
    /// Given the share of the bytes that is read. It may throw, to end the pass.
    std::function<void(double)> on_progress = [](double) {};
    /// Told of anything in the files that was passed over.
    std::function<void(const std::string&)> on_note = [](const std::string&) {};
  };

  Intake(const Paths& files, Listener listener);

  /// `bytes` came from `stored_bytes` of a file.
  void take(std::span<const std::byte> bytes, size_t stored_bytes);
  void note(const std::string& text) const { listener_.on_note(text); }
  /// Of all bytes so far, unpacked.
  uint64_t checksum() const { return checksum_.value(); }

 private:
  Listener listener_;
  RunningChecksum checksum_;
  size_t total_bytes_ = 1;
  size_t read_bytes_ = 0;
};

}  // namespace troupe
