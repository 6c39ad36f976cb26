#pragma once

#include <sys/types.h>

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/core/buffer.h"

namespace troupe {

/// An open file or folder. Errors are std::system_error, and name the path.
class File {
 public:
  /// `flags` are those of open(2).
  File(std::filesystem::path path, int flags, mode_t mode = 0666);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  size_t size() const;
  /// Fills all of `bytes`, or throws.
  void read(size_t offset, std::span<std::byte> bytes) const;
  void write(std::span<const std::byte> bytes) const;
  void write_at(size_t offset, std::span<const std::byte> bytes) const;
  /// Adds zeros, and takes their room on the disk now.
  void grow_to(size_t size) const;
  void sync() const;

  enum class Access : uint8_t { read, write };
  /// All of the file. The buffer outlasts this object, and even the file's name.
  Buffer map(Access access) const;

  enum class Lock : uint8_t { taken, busy, unsupported };
  /// Takes the advisory lock, which lasts until the file is closed.
  Lock try_lock() const;

 private:
  ssize_t checked(ssize_t result, std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

/// A new file that is written in large pieces. What is not flushed is lost.
class BufferedFile {
 public:
  explicit BufferedFile(const std::filesystem::path& path);

  void add(std::span<const std::byte> bytes);
  const File& flush();

 private:
  File file_;
  std::vector<std::byte> waiting_;
};

/// A sibling of `path` to write before a rename. It is random, so no user's file has it.
std::filesystem::path make_draft_path(const std::filesystem::path& path);

/// Unlike std::filesystem::exists, it is true for a dangling symbolic link too.
bool is_path_taken(const std::filesystem::path& path);
/// Throws InputError if `path` is taken. `option` is the command-line option that gave it.
void require_new_path(const std::filesystem::path& path, std::string_view option);

/// A file that takes its name only once it is whole, even if the power fails.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path path);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  void add(std::string_view text) { file_.add(std::as_bytes(std::span(text))); }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  BufferedFile file_;
};

/// Gives `path` this content, whole or not at all, even if the power fails.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// A fresh folder that only its owner can enter. It is removed with this object.
class PrivateFolder {
 public:
  /// Under TMPDIR.
  PrivateFolder();
  /// Under `parent`. Throws std::system_error.
  explicit PrivateFolder(const std::filesystem::path& parent);
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace troupe
