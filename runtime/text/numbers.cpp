#include "runtime/text/numbers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/time/time.h>
#include <fast_float/fast_float.h>
#include <fmt/compile.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "runtime/text/cells.h"
#include "runtime/text/line_reader.h"

namespace troupe {
namespace {

std::optional<double> parse_whole_text(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  return number;
}

std::string with_decimal_point(std::string_view text) {
  const size_t comma = text.find(',');
  const std::string_view whole = text.substr(0, comma).substr(text.find_first_of("+-") == 0);
  if (text.size() - comma == 4 && whole.size() <= 3 && !whole.starts_with('0')) {
    throw BadContent("the comma in {} could mark decimals or thousands; write a point, or nothing",
                     shown(text));
  }
  return std::string(text).replace(comma, 1, ".");
}

absl::string_view for_abseil(std::string_view text) { return {text.data(), text.size()}; }

bool is_any_word_of(std::string_view text, std::initializer_list<const char*> words) {
  return std::ranges::any_of(
      words, [&](const char* word) { return absl::EqualsIgnoreCase(for_abseil(text), word); });
}

}  // namespace

double parse_number(std::string_view text, bool has_decimal_comma) {
  const auto number = has_decimal_comma && text.contains(',')
                          ? parse_whole_text(with_decimal_point(text))
                          : parse_whole_text(text);
  if (text.empty()) throw BadContent("a number is missing");
  if (!number) throw BadContent("{} is not a number", shown(text));
  if (std::isnan(*number)) throw BadContent("{} is NaN, where a number must be", shown(text));
  if (std::isinf(static_cast<float>(*number)))
    throw BadContent("{} is infinite, or too large for a 32-bit float", shown(text));
  return *number;
}

bool is_missing_number(std::string_view text) {
  return text.empty() || (!absl::ascii_isdigit(text.back()) &&
                          is_any_word_of(text, {"NA", "N/A", "#N/A", "<NA>", "NULL", "\\N", "NaN",
                                                "-NaN", "None", "?"}));
}

int parse_label(std::string_view text, bool has_decimal_comma) {
  if (text == "0") return 0;
  if (text == "1" || is_any_word_of(text, {"true", "t", "yes"})) return 1;
  if (is_any_word_of(text, {"false", "f", "no"})) return 0;
  const double number = parse_number(text, has_decimal_comma);
  if (number != 0 && std::fabs(number) != 1)
    throw BadContent("a label is 0 or 1, or -1 in place of 0, not {}", shown(text));
  return static_cast<int>(number);
}

void parse_vector(std::string_view text, std::vector<float>& numbers) {
  text = without_brackets(trimmed(text));
  for (const char* next = text.begin();;) {
    float number = 0;
    auto [end, error] = fast_float::from_chars(next, text.end(), number);
    // Nearly all numbers end at their comma, and need no search for it.
    if (error != std::errc() || (end != text.end() && *end != ',') || !std::isfinite(number)) {
      end = std::find(next, text.end(), ',');
      number = static_cast<float>(parse_number(trimmed({next, end})));
    }
    numbers.push_back(number);
    if (end == text.end()) return;
    next = end + 1;
  }
}

void append_number(std::string& text, double number) {
  std::array<char, 32> digits{};
  const auto narrow = static_cast<float>(number);
  text.append(digits.data(), std::isinf(narrow)
                                 ? fmt::format_to(digits.data(), FMT_COMPILE("{}"), number)
                                 : fmt::format_to(digits.data(), FMT_COMPILE("{}"), narrow));
}

bool is_date(std::string_view text) {
  return text.size() >= std::string_view("2024-1-1").size() && (text[4] == '-' || text[4] == '/') &&
         absl::ascii_isdigit(text[3]);
}

std::optional<long double> parse_time(std::string_view text) {
  if (!is_date(text)) {
    if (int64_t integer = 0; std::from_chars(text.begin(), text.end(), integer) ==
                             std::from_chars_result{text.end(), std::errc()})
      return integer;
    const auto number = parse_whole_text(text);
    if (!number || !std::isfinite(*number)) return {};
    // The slower parser is only needed for more digits than a double has.
    long double exact = *number;
    if (text.size() > std::numeric_limits<double>::digits10)
      std::from_chars(text.begin(), text.end(), exact);
    return exact;
  }
  std::string written(text);
  std::ranges::replace(written, '/', '-');
  if (const size_t end = written.find_first_of(" T"); end != written.npos) written[end] = 'T';
  for (const char* format : {"%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%dT%H:%M:%E*S %Ez", "%Y-%m-%d",
                             "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%E*S UTC"}) {
    absl::Time time;
    if (!absl::ParseTime(format, written, &time, nullptr)) continue;
    const int64_t seconds = absl::ToUnixSeconds(time);
    return seconds + absl::ToInt64Nanoseconds(time - absl::FromUnixSeconds(seconds)) / 1e9L;
  }
  return {};
}

}  // namespace troupe
