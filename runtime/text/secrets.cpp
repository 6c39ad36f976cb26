#include "runtime/text/secrets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

namespace troupe {
namespace {

constexpr std::string_view kHidden = "***";

constexpr const char* kWhiteSpace = " \t\r\n";

/// Where the first word ends that marks what follows as secret; npos if there is none.
size_t end_of_warning_word(const std::string& argument, bool is_free_text = false) {
  std::string lower = absl::AsciiStrToLower(argument);
  // On a command line, a store and a framework can be set as a whole, in any form that YAML has.
  if (is_free_text) {
    absl::StrReplaceAll({{"tokeni", "-"}, {"data_stores", "-"}, {"framework", "-"}}, &lower);
  }
  size_t end = std::string::npos;
  for (const std::string_view word :
       {"passw", "secret", "token", "credential", "api_key", "api-key", "apikey", "access_key",
        "access-key", "private_key", "private-key", "pwd", "authorization", "data_stores",
        "framework"}) {
    if (const size_t at = lower.find(word); at != std::string::npos)
      end = std::min(end, at + word.size());
  }
  return end;
}

std::string without_url_secrets(const std::string& text) {
  std::string result;
  size_t done = 0;
  for (size_t mark = 0; (mark = text.find("://", done)) != std::string::npos;) {
    const size_t start = mark + 3;
    const size_t end = std::min(text.find_first_of(" \t\r\n", start), text.size());
    std::string_view rest = std::string_view(text).substr(start, end - start);
    // A password may itself hold a slash or an at sign, so the last one counts.
    const size_t at = rest.rfind('@');
    const bool has_user =
        at != rest.npos && (rest.find('/') > at || rest.find(':') < rest.find('/'));
    if (has_user) rest.remove_prefix(at + 1);
    result.append(text, done, start - done).append(rest.substr(0, rest.find('?')));
    done = end;
  }
  return result.append(text, done);
}

bool is_name_character(char letter) {
  return absl::ascii_isalnum(letter) || std::string_view("_-.").contains(letter);
}

/// A value ends at white space, but not within its leading quotes.
size_t get_value_length(std::string_view text) {
  size_t end = 0;
  if (text[0] == '"' || text[0] == '\'') {
    for (end = 1; end < text.size() && text[end] != text[0];) end += text[end] == '\\' ? 2 : 1;
  }
  return std::min(text.find_first_of(kWhiteSpace, end), text.size());
}

/// The offset of the first word of `text` from `offset` on that is no HTTP authentication scheme.
size_t skip_scheme(std::string_view text, size_t offset) {
  offset = text.find_first_not_of(kWhiteSpace, offset);
  if (offset == text.npos) return offset;
  const size_t end = offset + get_value_length(text.substr(offset));
  const std::string word = absl::AsciiStrToLower(std::string(text.substr(offset, end - offset)));
  const size_t next = text.find_first_not_of(kWhiteSpace, end);
  return next != text.npos && (word == "bearer" || word == "basic" || word == "token") ? next
                                                                                       : offset;
}

/// If `name` is that of a secret, the offset of its value in `rest`, which follows it; else npos.
/// The forms are `name=value`, `name[0]=value`, `"name": value`, `--name value`,
/// `-u user:password` and `Bearer value`.
size_t find_secret_value(std::string_view name, std::string_view rest) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  const bool is_user_option = name == "-u" || name == "--user";
  if (rest.empty() ||
      (lower != "bearer" && !is_user_option && end_of_warning_word(lower, true) == rest.npos))
    return rest.npos;
  size_t offset = rest.find_first_not_of("\"' \t[]0123456789");
  if (offset != rest.npos && (rest[offset] == '=' || rest[offset] == ':')) {
    offset = skip_scheme(rest, offset + 1);
  } else if (absl::ascii_isspace(rest[0]) && (lower == "bearer" || name.starts_with('-'))) {
    offset = skip_scheme(rest, 0);
  } else {
    return rest.npos;
  }
  if (offset == rest.npos) return offset;
  const std::string_view value = rest.substr(offset, get_value_length(rest.substr(offset)));
  const bool is_harmless =
      (lower.ends_with("tokens") && value.find_first_not_of("0123456789,.") == value.npos) ||
      (name == "bearer" && value == "of") || (is_user_option && !value.contains(':'));
  return is_harmless ? rest.npos : offset;
}

}  // namespace

bool may_hold_secret(const std::string& text) {
  return end_of_warning_word(text) != std::string::npos;
}

std::string without_secrets(const std::string& text) {
  const std::string source = without_url_secrets(text);
  std::string result;
  for (std::string_view rest = source; !rest.empty();) {
    const size_t name_length = std::ranges::find_if_not(rest, is_name_character) - rest.begin();
    const std::string_view name = rest.substr(0, std::max<size_t>(name_length, 1));
    rest.remove_prefix(name.size());
    result += name;
    if (const size_t offset = find_secret_value(name, rest); offset != rest.npos) {
      result.append(rest.substr(0, offset)).append(kHidden);
      rest.remove_prefix(offset + get_value_length(rest.substr(offset)));
    }
  }
  return result;
}

std::vector<std::string> without_secrets(std::vector<std::string> arguments) {
  bool is_secret_value = false;
  for (std::string& argument : arguments) {
    argument = without_secrets(argument);
    const size_t word_end = end_of_warning_word(argument);
    if (std::exchange(is_secret_value, false)) {
      argument = kHidden;
    } else if (word_end != std::string::npos) {
      const size_t separator = argument.find_first_of("=: ", word_end);
      is_secret_value = separator == std::string::npos && argument.starts_with('-');
      if (separator != std::string::npos) argument.replace(separator + 1, argument.size(), kHidden);
    }
  }
  return arguments;
}

}  // namespace troupe
