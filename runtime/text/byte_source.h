#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

struct z_stream_s;

namespace troupe {

/// The bytes of a file, unpacked if it is gzipped. Errors are InputError, and call the file "it".
/// zlib's gzread is not used, since it silently drops whatever follows the last gzip member.
class ByteSource {
 public:
  explicit ByteSource(const std::filesystem::path& file);

  /// Returns how many bytes there were.
  size_t read(std::span<std::byte> bytes);
  bool is_packed() const { return inflater_ != nullptr; }
  /// How far reading has come, in the bytes as they are stored.
  size_t stored_offset() const { return read_byte_count_ - pending_.size(); }

 private:
  size_t read_file(std::span<std::byte> bytes);
  /// Refills `pending_`, and returns whether it has any byte.
  bool refill_input();
  bool is_at_gzip_member() const;
  size_t inflate_into(std::span<std::byte> bytes);
  /// Returns false at the end of the file.
  bool start_next_member();

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::shared_ptr<z_stream_s> inflater_;
  std::vector<std::byte> input_;
  std::span<std::byte> pending_;  ///< The part of `input_` that is not yet consumed.
  size_t read_byte_count_ = 0;
  bool is_inside_member_ = false;
};

}  // namespace troupe
