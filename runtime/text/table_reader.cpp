#include "runtime/text/table_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/text/cells.h"
#include "runtime/text/ids.h"
#include "runtime/text/npy.h"

namespace troupe {
namespace {

using Visit = std::function<void(const TableRow&)>;
using Names = std::vector<std::string>;

constexpr int kMaxTitleLines = 20;
constexpr int kMaxLinesInCell = 1000;

/// In lower case, and without a type such as that of "id:int64".
std::string plain(std::string_view name) {
  std::string text = absl::AsciiStrToLower(std::string(name));
  for (const char* type :
       {":int64", ":int32", ":bigint", ":string", ":float", ":double", ":token", ":token_seq"}) {
    if (text.ends_with(type)) text.resize(text.rfind(':'));
  }
  return text;
}

bool is_number(std::string_view id) { return IdKey::of(id).check == 0; }

bool has_digit(std::string_view id) { return std::ranges::any_of(id, absl::ascii_isdigit); }

bool starts_as_number(std::string_view cell) {
  return !cell.empty() && (absl::ascii_isdigit(cell[0]) || cell[0] == '-' || cell[0] == '[');
}

/// Notices a first row of words above rows of numbers, or of ids with digits, in a file that should
/// have no header.
class HeaderWatch {
 public:
  void see(std::span<const std::string_view> cells, const LineReader& lines) {
    if (rows_++ == 0) {
      is_like_id_ = has_digit(cells[0]) ? is_number : has_digit;
      if (!is_like_id_(cells[0]))
        suspect_ =
            fmt::format("{}: {}", lines.place(), shown(fmt::to_string(fmt::join(cells, " "))));
    } else if (!suspect_.empty() && !std::ranges::all_of(cells, is_like_id_)) {
      suspect_.clear();
    }
  }

  void require_none() const {
    if (!suspect_.empty() && rows_ >= kTellingRows)
      throw InputError(
          "{} seems to be a header, since all other ids are numbers or have digits; remove it",
          suspect_);
  }

 private:
  static constexpr uint64_t kTellingRows = 4;

  uint64_t rows_ = 0;
  bool (*is_like_id_)(std::string_view) = is_number;
  std::string suspect_;
};

/// Where each wanted column lies among `names`, for as many as are there. Letter case counts only
/// where it tells two names apart.
std::vector<size_t> places_of(const Names& wanted, const auto& names) {
  std::vector<size_t> places;
  for (const std::string& name : wanted) {
    auto found = std::ranges::find(names, name);
    if (found == names.end()) found = std::ranges::find(names, plain(name), plain);
    if (found == names.end()) continue;
    if (std::ranges::count(names, *found) > 1) throw BadContent("two columns are named `{}`", name);
    places.push_back(found - names.begin());
  }
  return places;
}

/// Extends `line` until its quotes are closed, and splits it. Returns the number of lines.
int split_record(Cells& cells, std::string_view& line, size_t cell_count, LineReader& lines) {
  int line_count = 1;
  for (; !cells.split_with_any_escape(line, cell_count); ++line_count) {
    const auto longer = line_count < kMaxLinesInCell ? lines.extend() : std::nullopt;
    if (!longer) throw BadContent("a quote on this line is never closed");
    line = *longer;
  }
  return line_count;
}

/// Reads one CSV or TSV file.
class DelimitedFile {
 public:
  DelimitedFile(LineReader& lines, const TableFormat& format, const Names& wanted, Intake& intake)
      : lines_(lines), format_(format), wanted_(wanted), intake_(intake), picked_(wanted.size()) {}

  void read(const Visit& visit) {
    HeaderWatch watch;
    bool may_start_with_header = !format_.columns.empty() && wanted_.size() > 1;
    bool is_first_row = true;
    for (auto line = format_.columns.empty() ? find_header() : find_first_row(); line;
         line = lines_.next()) {
      split(*line);
      const std::vector<std::string_view>& cells = cells_.cells();
      if (cells_.are_blank()) continue;
      if (filled_count() > count_ || cells.size() < count_)
        throw BadContent("the row has {} cells, not {}", cells.size(), count_);
      pick();
      // Files that were joined have a header each.
      if (is_header()) {
        may_start_with_header = false;
        continue;
      }
      // No name of a column starts as a number does.
      if (std::exchange(is_first_row, false) && std::ranges::any_of(picked_, starts_as_number))
        may_start_with_header = false;
      if (may_start_with_header) watch.see(picked_, lines_);
      visit({picked_, cells_.separator() != ",", has_guessed_key_});
    }
    watch.require_none();
  }

 private:
  Names separators() const {
    if (!format_.separator.empty()) return {format_.separator};
    return format_.kind == TableFormat::Kind::tsv ? Names{"\t", ",", ";", "|"}
                                                  : Names{",", ";", "\t", "|"};
  }

  size_t filled_count() const {
    size_t count = cells_.cells().size();
    while (count > 0 && cells_.cells()[count - 1].empty()) --count;
    return count;
  }

  bool is_header() const {
    const size_t first = format_.allows_renamed_key ? 1 : 0;
    return wanted_.size() > 1 &&
           std::ranges::equal(std::span(picked_).subspan(first), std::span(wanted_).subspan(first),
                              [](std::string_view cell, const std::string& name) {
                                return !cell.empty() &&
                                       absl::ascii_tolower(cell[0]) ==
                                           absl::ascii_tolower(name[0]) &&
                                       plain(cell) == plain(name);
                              });
  }

  void split(std::string_view line) {
    const int lines = split_record(cells_, line, count_, lines_);
    // Two lines of prose may have the right number of commas by chance.
    if (lines > 1 && (lines > 2 || cells_.separator() != ",") && has_a_row_on_each_line(line))
      throw BadContent(
          "a quote joins {} lines that each look like a row; remove it, or quote its cell", lines);
  }

  bool has_a_row_on_each_line(std::string_view text) const {
    const std::vector<std::string> lines =
        absl::StrSplit(std::string(text), '\n', absl::SkipWhitespace());
    return std::ranges::all_of(lines, [&](const std::string& line) {
      const std::vector<std::string> cells = absl::StrSplit(line, cells_.separator());
      return cells.size() == count_;
    });
  }

  /// The header is the first line that has all wanted names. Returns the line after it.
  std::optional<std::string_view> find_header() {
    std::string nearest;
    size_t nearest_count = 0;
    int titles = 0;
    while (const auto line = titles < kMaxTitleLines ? lines_.next() : std::nullopt) {
      for (const std::string& separator : separators()) {
        cells_ = Cells(separator);
        if (!cells_.split(*line)) continue;
        places_ = places_of(wanted_, cells_.cells());
        count_ = filled_count();
        if (format_.allows_renamed_key) add_renamed_key();
        if (places_.size() == wanted_.size()) {
          if (titles > 0) note_titles();
          return lines_.next();
        }
        if (count_ == 0 || (!nearest.empty() && places_.size() <= nearest_count)) continue;
        nearest_count = places_.size();
        const auto missing = std::ranges::find_if(wanted_, [&](const std::string& name) {
          return places_of({name}, cells_.cells()).empty();
        });
        nearest = fmt::format("{}: {} has no column `{}`", lines_.place(), shown(*line), *missing);
      }
      if (!trimmed(*line).empty()) ++titles;
    }
    if (nearest.empty()) return {};
    throw InputError(
        "{}; if the file has no header, or other names, list its columns in {}", nearest,
        format_.allows_renamed_key ? "`{files: ..., columns: [...]}`" : "data.columns");
  }

  /// If only the key is missing from the header, it is the one other column, or else the one that
  /// is named as its id. The row numbers that pandas writes never are.
  void add_renamed_key() {
    if (wanted_.size() < 2 || places_.size() + 1 != wanted_.size() ||
        !places_of({wanted_[0]}, cells_.cells()).empty())
      return;
    std::vector<size_t> candidates;
    for (size_t index = 0; index < count_; ++index) {
      const std::string_view name = cells_.cells()[index];
      const std::string lower = plain(name);
      const bool is_id_name = lower.ends_with("_id") || lower.ends_with(" id") ||
                              name.ends_with("Id") || name.ends_with("ID");
      const bool names_key =
          lower == "id" || (is_id_name && (index == 0 || lower.starts_with(plain(wanted_[0]))));
      const bool is_row_number = name.empty() || lower.starts_with("unnamed") || lower == "index";
      if (!std::ranges::contains(places_, index) && !is_row_number &&
          (names_key || count_ == wanted_.size()))
        candidates.push_back(index);
    }
    if (candidates.size() != 1) return;
    places_.insert(places_.begin(), candidates[0]);
    has_guessed_key_ = true;
    intake_.note(fmt::format("{} has no column `{}`, so the ids are taken from {}", lines_.place(),
                             wanted_[0], shown(cells_.cells()[candidates[0]])));
  }

  /// The separator is the one that cuts a line into as many cells as there are columns. A line that
  /// none fits is a title, if it is plain words or a header follows.
  std::optional<std::string_view> find_first_row() {
    places_ = places_of(wanted_, format_.columns);
    count_ = format_.columns.size();
    std::string complaint;
    bool is_prose = true;
    for (int titles = 0; titles < kMaxTitleLines;) {
      const auto line = lines_.next();
      if (!line) break;
      if (line->find_first_not_of(" \t,;") == line->npos) continue;
      if (!settle_separator(*line)) {
        is_prose = is_prose && !line->contains('\t') && absl::ascii_isalpha(line->front()) &&
                   std::ranges::count_if(*line, absl::ascii_isdigit) <
                       std::ranges::count_if(*line, absl::ascii_isalpha) &&
                   line->find_first_of(",;|") == line->npos && line->contains(' ');
        if (titles++ > 0) continue;
        cells_ = Cells(separators()[0]);
        cells_.split(*line);
        complaint = fmt::format("{}: {} has {} cells, not {}", lines_.place(), shown(*line),
                                filled_count(), count_);
        continue;
      }
      if (titles == 0) return line;
      pick();
      if (!is_header() && !is_prose) break;
      is_header()
          ? note_titles()
          : intake_.note(lines_.place() + " is the first row; the lines above it are left out");
      return line;
    }
    if (!complaint.empty()) throw InputError("{}", complaint);
    return {};
  }

  bool settle_separator(std::string_view line) {
    return std::ranges::any_of(separators(), [&](const std::string& separator) {
      cells_ = Cells(separator);
      if (!cells_.split_with_any_escape(line, count_)) return false;
      const bool is_title = filled_count() == 1 && count_ > 1 && !is_number(cells_.cells()[0]);
      return cells_.cells().size() >= count_ && filled_count() <= count_ && !is_title;
    });
  }

  void pick() {
    for (size_t i = 0; i < places_.size(); ++i) picked_[i] = cells_.cells()[places_[i]];
  }

  void note_titles() const {
    intake_.note(lines_.place() + " is the header; the lines above it are left out");
  }

  LineReader& lines_;
  const TableFormat& format_;
  const Names& wanted_;
  Intake& intake_;
  Cells cells_{","};
  size_t count_ = 0;
  bool has_guessed_key_ = false;
  std::vector<size_t> places_;
  std::vector<std::string_view> picked_;
};

void read_npy(const std::filesystem::path& file, const TableFormat& format, const Names& wanted,
              Intake& intake, const Visit& visit) {
  const NpyArray array(file);
  const Shape& shape = array.shape();
  const int64_t width = std::ssize(format.columns);
  if (shape.empty() || shape.size() > 2 || (shape.size() == 2 ? shape[1] : 1) != width) {
    throw InputError("{}: its shape is {}, but its rows should be [{}]", file.string(),
                     to_string(shape), fmt::join(format.columns, ", "));
  }
  intake.take(array.body().as<std::byte>(), 0);
  constexpr int64_t kRowsBetweenReports = 4096;
  const size_t stored_bytes = std::filesystem::file_size(file);
  const std::vector<size_t> places = places_of(wanted, format.columns);
  Names texts(places.size());
  std::vector<std::string_view> cells(places.size());
  for (int64_t row = 0; row < shape[0]; ++row) try {
      for (size_t i = 0; i < places.size(); ++i)
        cells[i] = texts[i] = array.text_of(row * width + places[i]);
      for (std::string_view& cell : cells) {
        if (cell == "nan" || cell == "-nan") cell = {};
      }
      visit({cells});
      if (row % kRowsBetweenReports == 0)
        intake.take({}, stored_bytes / shape[0] * kRowsBetweenReports);
    } catch (const BadContent& error) {
      throw InputError("{}, row {}: {}", file.string(), row, error.what());
    }
}

}  // namespace

void read_lists(const Paths& files, Intake& intake,
                const std::function<void(std::span<const std::string_view>)>& visit,
                bool has_unknown_ids) {
  const auto holds_several = [](std::string_view id) {
    const std::vector<std::string> parts =
        absl::StrSplit(std::string(id), absl::ByAnyChar(",;[]"), absl::SkipEmpty());
    return std::ranges::all_of(parts, has_digit);
  };
  read_each_file(files, intake, [&](LineReader& lines) {
    Cells cells(" ");
    HeaderWatch watch;
    while (auto line = lines.next()) {
      // Rows have no fixed length here, so two stray quotes could silently swallow many.
      if (split_record(cells, *line, 0, lines) > 1 && has_unknown_ids)
        throw BadContent("a quote on this line is never closed");
      const std::vector<std::string_view>& ids = cells.cells();
      if (ids.empty()) continue;
      if (std::ranges::any_of(ids, &std::string_view::empty)) throw BadContent("an id is empty");
      const bool has_commas = line->contains(',') || line->contains(';');
      if (has_commas && !line->contains('"') &&
          (std::all_of(ids.begin() + 1, ids.end(), holds_several) || ids[0].ends_with(',')))
        throw BadContent("the ids in {} must be separated by spaces alone", shown(*line));
      if (has_unknown_ids) watch.see(ids, lines);
      visit(ids);
    }
    watch.require_none();
  });
}

void read_table(const Paths& files, const TableFormat& format, const Names& wanted, Intake& intake,
                const Visit& visit) {
  if (format.kind == TableFormat::Kind::npy) {
    for (const auto& file : files) read_npy(file, format, wanted, intake, visit);
  } else if (format.kind == TableFormat::Kind::lists) {
    read_lists(files, intake, [&](std::span<const std::string_view> ids) {
      for (const std::string_view item : ids.subspan(1)) visit({std::array{ids[0], item}});
    });
  } else {
    read_each_file(files, intake, [&](LineReader& lines) {
      DelimitedFile(lines, format, wanted, intake).read(visit);
    });
  }
}

}  // namespace troupe
