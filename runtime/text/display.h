#pragma once

#include <string>
#include <string_view>

// Text and numbers as people, pages and shells should get them.
namespace troupe {

/// As "1.5 GiB".
std::string size_text(double bytes);
/// As "1,234,567".
std::string count_text(double count);

/// Valid UTF-8 on one line: control characters and stray bytes become escapes such as \n and \xff.
std::string printable(std::string_view text);

/// These three keep any text from being read as anything else. The first serves XML too.
std::string html_text(std::string_view text);
std::string markdown_text(std::string_view text);
std::string shell_word(std::string_view text);

}  // namespace troupe
