#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {

/// Without the spaces, tabs and no-break spaces around it.
std::string_view trimmed(std::string_view text);

/// What is inside "[...]", as Python writes a list; any other text as it is.
std::string_view without_brackets(std::string_view text);

/// In backquotes, and cut short if it is long, for a message.
std::string shown(std::string_view text);

/// Cuts text into trimmed cells. One in double quotes may hold separators, and quotes if doubled.
class Cells {
 public:
  /// The separator " " stands for any run of spaces and tabs.
  explicit Cells(std::string separator) : separator_(std::move(separator)) {}

  /// How a quote is written within quotes: as in RFC 4180, or as Spark does.
  enum class Escape : uint8_t { doubling, backslash };

  /// Returns false if the text ends within quotes. The cells last as long as `text`, and until the
  /// next call.
  bool split(std::string_view text, Escape escape = Escape::doubling);
  /// The same, but with backslash escapes if only those make `text` well-formed and give it
  /// `expected_count` cells. Any count is expected if that is 0.
  bool split_with_any_escape(std::string_view text, size_t expected_count = 0);
  /// The same, for text that cannot go on. Throws BadContent if it ends within quotes.
  const std::vector<std::string_view>& of(std::string_view text);

  const std::vector<std::string_view>& cells() const { return cells_; }
  const std::string& separator() const { return separator_; }
  bool are_blank() const;

 private:
  bool split_bare(std::string_view text);
  size_t find_separator(std::string_view text, size_t from) const;
  std::string_view unquoted(std::string_view inside, Escape escape);

  std::string separator_;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unquoted_;
  bool has_stray_quote_ = false;  ///< Whether text followed a closing quote in the last split.
};

/// Appends `cell` so that Cells reads it back, and so that a spreadsheet takes it for no formula.
void append_cell(std::string& text, std::string_view cell, char separator);

}  // namespace troupe
