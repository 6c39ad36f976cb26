#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Numbers as people write them. All readers but `parse_time` throw BadContent for anything else.
namespace troupe {

/// Finite, also as a float. With `has_decimal_comma`, "2,5" is 2.5, and "2,500" is refused as
/// ambiguous.
double parse_number(std::string_view text, bool has_decimal_comma = false);

/// Whether `text` is empty, or is how some program writes a missing number, such as NA or NULL.
bool is_missing_number(std::string_view text);

/// -1, 0 or 1. The last two may be written as false and true, f and t, or no and yes.
int parse_label(std::string_view text, bool has_decimal_comma = false);

/// Appends the numbers of "0.5,-1,2e-3", which may stand in square brackets.
void parse_vector(std::string_view text, std::vector<float>& numbers);

/// In the fewest digits that give the same float, or the same double if no float is that large.
void append_number(std::string& text, double number);

/// A number, exact for any 64-bit integer, or a date or time that starts with the year, as seconds
/// since 1970. Without a zone it is UTC.
std::optional<long double> parse_time(std::string_view text);
/// Whether `parse_time` reads `text` as a date.
bool is_date(std::string_view text);

}  // namespace troupe
