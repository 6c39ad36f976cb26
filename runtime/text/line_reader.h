#pragma once

#include <optional>
#include <string_view>

#include "runtime/core/error.h"
#include "runtime/text/byte_source.h"
#include "runtime/text/input_files.h"

namespace troupe {

/// A mistake in a file's content. The reader that is at that place adds the file and the line.
class BadContent : public InputError {
 public:
  using InputError::InputError;
};

/// Reads a UTF-8 text file line by line, without its byte-order mark and line ends.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = size_t{64} << 20U;

  /// Throws InputError here, and BadContent later.
  LineReader(std::filesystem::path file, Intake& intake);

  /// The text lasts until the next call.
  std::optional<std::string_view> next();
  /// The same line again, now with the one after it.
  std::optional<std::string_view> extend();

  /// As "train.csv:12". For an extended line, that is where it starts.
  std::string place() const;

 private:
  bool read_more();

  std::filesystem::path file_;
  Intake& intake_;
  std::optional<ByteSource> source_;
  size_t stored_offset_ = 0;
  std::string text_;
  size_t filled_ = 0;
  size_t line_start_ = 0;
  size_t line_end_ = 0;
  char terminator_ = '\n';
  uint64_t first_line_ = 0;
  uint64_t last_line_ = 0;
};

/// Calls `read` for each file. A BadContent from it becomes an InputError with the place.
void read_each_file(const Paths& files, Intake& intake,
                    const std::function<void(LineReader&)>& read);

}  // namespace troupe
