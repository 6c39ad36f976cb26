#include "runtime/text/line_reader.h"

#include <algorithm>
#include <utility>

namespace troupe {
namespace {

/// Small enough to stay in the cache between reading, hashing and parsing.
constexpr size_t kReadBytes = size_t{256} << 10U;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

LineReader::LineReader(std::filesystem::path file, Intake& intake)
    : file_(std::move(file)), intake_(intake) {
  try {
    source_.emplace(file_);
    read_more();
  } catch (const InputError& error) {
    throw InputError("{}: {}", file_.string(), error.what());
  }
  const std::string_view start(text_.data(), filled_);
  if (!start.contains('\n') && start.contains('\r')) terminator_ = '\r';
}

bool LineReader::read_more() {
  if (filled_ - line_start_ > kMaxLineBytes)
    throw BadContent("the line is past the limit of 64 MiB");
  std::shift_left(text_.data(), text_.data() + filled_, line_start_);
  filled_ -= line_start_;
  line_end_ -= std::exchange(line_start_, 0);
  text_.resize(std::max(text_.size(), filled_ + kReadBytes));
  const std::span room = std::as_writable_bytes(std::span(text_)).subspan(filled_, kReadBytes);
  size_t count = 0;
  try {
    count = source_->read(room);
  } catch (const InputError& error) {
    throw BadContent("{}", error.what());
  }
  if (std::string_view(text_).substr(filled_, count).contains('\0'))
    throw BadContent("this is not UTF-8 text: it has a zero byte, as UTF-16 and binary files do");
  filled_ += count;
  const size_t offset = source_->stored_offset();
  intake_.take(room.first(count), offset - std::exchange(stored_offset_, offset));
  return count > 0;
}

std::optional<std::string_view> LineReader::next() {
  line_start_ = line_end_;
  first_line_ = last_line_ + 1;
  return extend();
}

std::optional<std::string_view> LineReader::extend() {
  const size_t length_before = line_end_ - line_start_;
  size_t end = 0;
  while ((end = std::string_view(text_.data(), filled_).find(terminator_, line_end_)) ==
         std::string_view::npos) {
    line_end_ = filled_;
    if (!read_more()) break;
  }
  if (end != std::string_view::npos) line_end_ = end + 1;
  if (line_end_ - line_start_ == length_before) return {};
  ++last_line_;
  std::string_view line(text_.data() + line_start_, line_end_ - line_start_);
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  // Not only on the first line, since files get joined.
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

std::string LineReader::place() const { return fmt::format("{}:{}", file_.string(), first_line_); }

void read_each_file(const Paths& files, Intake& intake,
                    const std::function<void(LineReader&)>& read) {
  for (const std::filesystem::path& file : files) {
    LineReader lines(file, intake);
    try {
      read(lines);
    } catch (const BadContent& error) {
      throw InputError("{}: {}", lines.place(), error.what());
    }
  }
}

}  // namespace troupe
