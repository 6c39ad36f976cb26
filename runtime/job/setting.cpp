#include "runtime/job/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <regex>

#include "runtime/core/error.h"
#include "runtime/store/s3_client.h"
#include "runtime/text/cells.h"

namespace troupe {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced =
          diagonal + (std::tolower(static_cast<unsigned char>(letter)) == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string advice(const std::string& word, const Names& names) {
  if (names.empty()) return "it takes none";
  const auto distance = [&](std::string_view name) { return edit_distance(word, name); };
  const std::string_view nearest = std::ranges::min(names, {}, distance);
  if (distance(nearest) <= std::min<size_t>(2, word.size() / 2))
    return fmt::format("did you mean `{}`?", nearest);
  return fmt::format("the choices are {}", fmt::join(names, ", "));
}

template <class Number>
std::optional<Number> parse(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  return number;
}

}  // namespace

Setting::Setting(Document* value, std::string path, std::string origin)
    : value_(value), path_(std::move(path)), origin_(std::move(origin)) {}

void Setting::refuse(std::string_view problem) const {
  throw InputError("{}: {} {}", origin_, path_.empty() ? "the job" : path_, problem);
}

std::string Setting::described() const {
  if (is_map()) return "a map";
  return is_list() ? "a list" : fmt::format("`{}`", value_->text);
}

void Setting::allow(const Names& keys) const {
  for (const Setting& entry : entries()) {
    Setting(value_, path_, entry.origin()).match(entry.key(), keys, "key");
  }
}

Setting Setting::operator[](std::string_view key) const {
  Document* child = is_map() ? value_->child(key) : nullptr;
  return {child, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key),
          child != nullptr ? child->origin : origin_};
}

std::vector<Setting> Setting::children(Document::Kind kind, std::string_view expected) const {
  std::vector<Setting> settings;
  if (!is_given()) return settings;
  if (value_->kind != kind) refuse(fmt::format("must be {}, not {}", expected, described()));
  for (Document& child : value_->children) {
    const std::string name = is_map() ? child.key : std::to_string(settings.size());
    settings.emplace_back(&child, path_.empty() ? name : path_ + "." + name, child.origin);
  }
  return settings;
}

std::vector<Setting> Setting::entries() const { return children(Document::Kind::map, "a map"); }

std::vector<Setting> Setting::items() const { return children(Document::Kind::list, "a list"); }

std::vector<Setting> Setting::one_or_more() const {
  return is_given() && !is_list() ? std::vector{*this} : items();
}

std::string Setting::text() const {
  if (!is_given()) refuse(is_written() ? "has no value" : "is missing");
  if (is_map() || is_list()) refuse("must be a single value, not " + described());
  return value_->text;
}

double Setting::number(Bounds bounds) const {
  const auto number = parse<double>(text());
  if (!number || !std::isfinite(*number)) refuse("must be a number, not " + described());
  if (*number < bounds.least || (bounds.excludes_least && *number == bounds.least)) {
    refuse(fmt::format("must be {} {}, not {}", bounds.excludes_least ? "above" : "at least",
                       bounds.least, described()));
  }
  if (*number > bounds.most || (bounds.excludes_most && *number == bounds.most)) {
    refuse(fmt::format("must be {} {}, not {}", bounds.excludes_most ? "below" : "at most",
                       bounds.most, described()));
  }
  return *number;
}

uint64_t Setting::whole(uint64_t least, uint64_t most) const {
  auto number = parse<uint64_t>(text());
  // Programs that write job files often turn 64 into 64.0.
  if (const auto real = parse<double>(text());
      !number && real && *real >= 0 && *real < 0x1p53 && *real == std::floor(*real)) {
    number = static_cast<uint64_t>(*real);
  }
  if (!number || *number < least || *number > most) {
    refuse(fmt::format("must be a whole number from {} to {}, not {}", least, most, described()));
  }
  return *number;
}

size_t Setting::choice(const Names& names) const { return match(text(), names, "value"); }

size_t Setting::match(const std::string& word, const Names& names, std::string_view noun) const {
  const auto found = std::ranges::find(names, word);
  if (found == names.end())
    refuse(fmt::format("has the unknown {} `{}`; {}", noun, word, advice(word, names)));
  return found - names.begin();
}

void Setting::read(bool& target) const {
  if (!is_written()) return;
  std::string word = text();
  std::ranges::transform(word, word.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  target = word == "true" || word == "yes" || word == "on";
  if (!target && word != "false" && word != "no" && word != "off") {
    refuse("must be true or false, not " + described());
  }
}

void Setting::read(std::filesystem::path& target) const {
  if (!is_written()) return;
  std::string path = text();
  if (path.empty()) refuse("is empty");
  if (const char* home = std::getenv("HOME"); home != nullptr && path.starts_with("~/"))
    path.replace(0, 1, home);
  if (S3Path::is_one(path)) {
    target = S3Path::parse(path).text();
  } else {
    target = std::filesystem::absolute(value_->folder / path);
  }
  value_->text = target;
}

std::vector<std::filesystem::path> Setting::paths() const {
  // A comma may also be part of a name, or of a glob such as "{a,b}.csv".
  if (std::error_code ignored; is_given() && value_->text.contains(',') &&
                               !value_->text.contains('{') &&
                               !exists(value_->folder / value_->text, ignored)) {
    const Document whole = *value_;
    Cells parts(",");
    for (const std::string_view part : parts.of(whole.text))
      value_->children.emplace_back(whole).text = part;
    value_->kind = Document::Kind::list;
    value_->text.clear();
  }
  std::vector<std::filesystem::path> paths;
  for (const Setting& item : one_or_more()) item.read(paths.emplace_back());
  if (is_list() && paths.empty()) refuse("is empty");
  return paths;
}

void Setting::read_bytes(size_t& target) const {
  if (!is_written()) return;
  static const std::regex size(R"(([0-9.]{1,20}) ?(?:([kmgt])(i?))?b?)", std::regex::icase);
  const std::string written = text();
  std::smatch match;
  const auto number =
      std::regex_match(written, match, size) ? parse<double>(match.str(1)) : std::nullopt;
  if (!number) refuse("must be a size such as 512MB or 1.5GiB, not " + described());
  const size_t power =
      match.length(2) == 0 ? 0 : 1 + std::string_view("kmgt").find(std::tolower(match.str(2)[0]));
  target = static_cast<size_t>(
      std::min(*number * std::pow(match.length(3) > 0 ? 1024 : 1000, power), 0x1p62));
}

}  // namespace troupe
