#include "runtime/text/display.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <array>

namespace troupe {

std::string size_text(double bytes) {
  constexpr std::array kUnits{"bytes", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 100 ? 1 : 0, kUnits.at(unit));
}

std::string count_text(double count) {
  std::string digits = fmt::format("{:.0f}", count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3)
    digits.insert(digits.begin() + at, ',');
  return digits;
}

std::string printable(std::string_view text) {
  // fmt also adds quotes, and escapes the two characters that it would then misread.
  const std::string quoted = fmt::format("{:?}", text);
  return absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2),
                             {{R"(\\)", R"(\)"}, {R"(\")", "\""}});
}

std::string html_text(std::string_view text) {
  return absl::StrReplaceAll(
      printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string markdown_text(std::string_view text) {
  const std::string plain = printable(text);
  const auto is_in_word = [&](size_t at) {
    return at < plain.size() && absl::ascii_isalnum(plain[at]);
  };
  std::string result;
  for (size_t at = 0; at < plain.size(); ++at) {
    const char letter = plain[at];
    if (std::string_view("\\`*[]|~$#").contains(letter) ||
        (letter == '_' && !(is_in_word(at - 1) && is_in_word(at + 1))))
      result += '\\';
    result += letter == '&' || letter == '<' || letter == '>' ? html_text({&letter, 1})
                                                              : std::string(1, letter);
    // On a pull request this would notify someone, or link to an issue.
    if ((letter == '@' && !is_in_word(at - 1)) || letter == '#') result += "&#8203;";
  }
  return result;
}

std::string shell_word(std::string_view text) {
  return fmt::format("'{}'", absl::StrReplaceAll(std::string(text), {{"'", R"('\'')"}}));
}

}  // namespace troupe
