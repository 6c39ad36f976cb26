#include "runtime/text/cells.h"

#include <absl/strings/str_replace.h>
#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/text/line_reader.h"

namespace troupe {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

size_t find_closing_quote(std::string_view text, size_t opening, Cells::Escape escape) {
  if (escape == Cells::Escape::backslash) {
    size_t at = opening + 1;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    return at < text.size() ? at : kNowhere;
  }
  size_t at = text.find('"', opening + 1);
  while (at != kNowhere && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  return at;
}

/// Ids such as "-5", "@name" and "+4930" are common, and can do no harm.
bool is_formula(std::string_view cell) {
  const char first = cell.empty() ? ' ' : cell[0];
  return first == '=' ||
         ((first == '+' || first == '-' || first == '@') && cell.find_first_of("(|!") != kNowhere);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty()) {
    if (is_blank(text.front())) {
      text.remove_prefix(1);
    } else if (is_blank(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      break;
    }
  }
  return text;
}

std::string_view without_brackets(std::string_view text) {
  const bool is_list = text.starts_with('[') && text.find(']') == text.size() - 1;
  return is_list ? text.substr(1, text.size() - 2) : text;
}

std::string shown(std::string_view text) {
  constexpr size_t kMostBytes = 60;
  std::string start(text.substr(0, kMostBytes));
  std::ranges::replace_if(start, [](unsigned char letter) { return letter < ' '; }, ' ');
  return fmt::format("`{}{}`", start, text.size() > kMostBytes ? "..." : "");
}

size_t Cells::find_separator(std::string_view text, size_t from) const {
  if (separator_.size() > 1) return std::min(text.find(separator_, from), text.size());
  if (separator_[0] != ' ') return std::min(text.find(separator_[0], from), text.size());
  return std::find_if(text.begin() + from, text.end(), is_blank) - text.begin();
}

std::string_view Cells::unquoted(std::string_view inside, Escape escape) {
  // A cell without a quote must give the same id, whichever escape its neighbours need.
  if (inside.find('"') == kNowhere) return trimmed(inside);
  if (escape == Escape::backslash) {
    return trimmed(unquoted_.emplace_back(
        absl::StrReplaceAll(std::string(inside), {{R"(\")", R"(")"}, {R"(\\)", R"(\)"}})));
  }
  return trimmed(
      unquoted_.emplace_back(absl::StrReplaceAll(std::string(inside), {{"\"\"", "\""}})));
}

/// Most lines have nothing to trim or unquote. For any other, this gives up and returns false.
bool Cells::split_bare(std::string_view text) {
  constexpr size_t kStep = sizeof(__m128i);
  const char separator = separator_[0];
  size_t start = 0;
  for (size_t at = 0; at < text.size(); at += kStep) {
    __m128i letters = _mm_set1_epi8(0);
    if (text.size() - at >= kStep) {
      std::memcpy(&letters, text.data() + at, kStep);
    } else {
      std::memcpy(&letters, text.data() + at, text.size() - at);
    }
    const auto places_of = [&](char letter) -> unsigned {
      return _mm_movemask_epi8(_mm_cmpeq_epi8(letters, _mm_set1_epi8(letter)));
    };
    unsigned ends = places_of(separator);
    if (((places_of('"') | places_of(' ') | places_of('\t') | places_of(kNoBreakSpace[0])) &
         ~ends) != 0)
      return false;
    for (; ends != 0; ends &= ends - 1) {
      const size_t end = at + std::countr_zero(ends);
      cells_.emplace_back(text.data() + start, end - start);
      start = end + 1;
    }
  }
  cells_.push_back(text.substr(start));
  return true;
}

bool Cells::split(std::string_view text, Escape escape) {
  cells_.clear();
  has_stray_quote_ = false;
  if (separator_.size() == 1 && separator_[0] != ' ' && separator_[0] != 0 && split_bare(text))
    return true;
  cells_.clear();
  if (!unquoted_.empty()) unquoted_.clear();
  const bool merges_separators = separator_ == " ";
  for (size_t start = 0, end = 0; start <= text.size(); start = end + separator_.size()) {
    end = find_separator(text, start);
    std::string_view cell = trimmed({text.data() + start, end - start});
    if (cell.empty() && merges_separators) continue;
    if (cell.starts_with('"')) {
      const size_t opening = cell.data() - text.data();
      const size_t closing = find_closing_quote(text, opening, escape);
      if (closing == kNowhere) return false;
      // With more text after them, as in `"Cats" (1998)`, the quotes are just letters.
      if (const size_t after = find_separator(text, closing);
          trimmed(text.substr(closing + 1, after - closing - 1)).empty()) {
        cell = unquoted(text.substr(opening + 1, closing - opening - 1), escape);
        end = after;
      } else {
        has_stray_quote_ = true;
      }
    }
    cells_.push_back(cell);
  }
  return true;
}

bool Cells::split_with_any_escape(std::string_view text, size_t expected_count) {
  const auto is_well_formed = [&] {
    return !has_stray_quote_ && (expected_count == 0 || cells_.size() == expected_count);
  };
  const bool is_closed = split(text);
  if ((is_closed && is_well_formed()) || !text.contains(R"(\")")) return is_closed;
  const bool had_stray_quote = has_stray_quote_;
  if (!split(text, Escape::backslash)) return !had_stray_quote && split(text);
  return is_well_formed() || split(text);
}

const std::vector<std::string_view>& Cells::of(std::string_view text) {
  if (!split_with_any_escape(text)) throw BadContent("a quote in {} is never closed", shown(text));
  return cells_;
}

bool Cells::are_blank() const { return std::ranges::all_of(cells_, &std::string_view::empty); }

void append_cell(std::string& text, std::string_view cell, char separator) {
  uint8_t needs_quotes = 0;
#pragma omp simd reduction(| : needs_quotes)
  for (const char letter : cell)
    needs_quotes |=
        uint8_t(letter == separator) | uint8_t(letter == '"') | uint8_t(uint8_t(letter) < ' ');
  // In lists, a bare comma is taken for a mistake.
  if (separator == ' ' && cell.find_first_of(",;") != kNowhere) needs_quotes = 1;
  // These would be read as a list, and as a blank line.
  if (cell.starts_with('[') || (!cell.empty() && cell.find_first_not_of(",;") == kNowhere))
    needs_quotes = 1;
  if (needs_quotes != 0) text += '"';
  if (is_formula(cell)) text += ' ';
  if (needs_quotes == 0) {
    text += cell;
  } else {
    text += absl::StrReplaceAll(std::string(cell), {{"\"", "\"\""}}) + '"';
  }
}

}  // namespace troupe
