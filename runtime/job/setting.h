#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "runtime/job/document.h"

namespace troupe {

using Names = std::vector<std::string_view>;

/// The numbers that a setting accepts.
struct Bounds {
  double least = 0;
  double most = 1e18;
  bool excludes_least = false;
  bool excludes_most = false;
};

inline constexpr Bounds kNotNegative{};
inline constexpr Bounds kPositive{.excludes_least = true};
inline constexpr Bounds kShare{0, 1};
inline constexpr Bounds kBelowOne{.most = 1, .excludes_most = true};

/// Reads one value of a job file, which may be absent. Every mistake is an InputError that gives
/// the file, the line and the key. The `read` calls leave their target alone if it is absent.
class Setting {
 public:
  Setting(Document* value, std::string path, std::string origin);

  bool is_given() const { return value_ != nullptr && value_->kind != Document::Kind::null; }
  bool is_map() const { return is_given() && value_->kind == Document::Kind::map; }
  bool is_list() const { return is_given() && value_->kind == Document::Kind::list; }
  /// Whether it is a map with this key, even if nothing follows that.
  bool has(std::string_view key) const { return (*this)[key].is_written(); }
  /// Whether the value is this very word.
  bool is(std::string_view word) const { return is_given() && value_->text == word; }
  const std::string& origin() const { return origin_; }
  const std::string& path() const { return path_; }
  const std::string& key() const { return value_->key; }

  /// `problem` goes on from the key's name, as in "must be odd".
  [[noreturn]] void refuse(std::string_view problem) const;

  /// Requires a map, or nothing, and no keys but these.
  void allow(const Names& keys) const;
  Setting operator[](std::string_view key) const;
  /// The values of a map or list; none if it is absent.
  std::vector<Setting> entries() const;
  std::vector<Setting> items() const;
  /// The items of a list, or the one value that stands in its place.
  std::vector<Setting> one_or_more() const;

  std::string text() const;
  double number(Bounds bounds) const;
  uint64_t whole(uint64_t least, uint64_t most) const;
  /// The index of the value among `names`.
  size_t choice(const Names& names) const;
  /// The index of `word`, which stands for this setting, among `names`.
  size_t match(const std::string& word, const Names& names, std::string_view noun) const;

  void read(bool& target) const;
  /// Makes the path absolute, in the document too.
  void read(std::filesystem::path& target) const;
  /// The same for a list of paths, or for one text with commas between them.
  std::vector<std::filesystem::path> paths() const;
  /// As "512MB", "1.5 GiB" or "8Gi". Letter case does not count.
  void read_bytes(size_t& target) const;

  template <class Number>
  void read(Number& target, Bounds bounds) const {
    if (is_written()) target = number(bounds);
  }
  template <class Whole>
  void read(Whole& target, uint64_t least, uint64_t most) const {
    if (is_written()) target = whole(least, most);
  }
  /// `names` are in the order of the enum's values.
  template <class Enum>
  void read_choice(Enum& target, const Names& names) const {
    if (is_written()) target = static_cast<Enum>(choice(names));
  }

 private:
  /// A key with nothing after it counts, so that it is refused rather than taken as its default.
  bool is_written() const { return value_ != nullptr; }
  std::string described() const;
  std::vector<Setting> children(Document::Kind kind, std::string_view expected) const;

  Document* value_;
  std::string path_;
  std::string origin_;
};

}  // namespace troupe
