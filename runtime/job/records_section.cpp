#include "runtime/job/records_section.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "runtime/text/numbers.h"

namespace troupe {
namespace {

Holdout read_holdout(const Setting& in, const RecordFiles& files, const Recommender& recommender) {
  using Kind = Holdout::Kind;
  if (!in.is_given()) return {};
  if (!in.is_map()) return {Kind::files, in.paths()};
  in.allow({"fraction", "since", "last", "by"});
  if (in.entries().size() - (in["last"].is_given() && in["by"].is_given() ? 1 : 0) != 1)
    in.refuse("must be files, or have one of `fraction`, `since` and `last`");
  if (in["fraction"].is_given())
    return {Kind::fraction, {}, in["fraction"].number({0, 1, true, true})};
  if (in["since"].is_given()) {
    const auto time = parse_time(in["since"].text());
    if (!time) in["since"].refuse("must be a number, or a time such as 2024-01-31 18:30:00");
    if (files.time_column.empty())
      in["since"].refuse("needs the column with the times in data.time");
    return {Kind::since, {}, *time, "", is_date(in["since"].text())};
  }
  Holdout rule{Kind::last, {}, static_cast<double>(in["last"].whole(1, 100))};
  if (const auto* towers = std::get_if<TwoTowerSettings>(&recommender.model)) {
    if (in["by"].is_given()) in["by"].refuse("is always the user in a two-tower model");
    rule.user_column = towers->towers[kUser].column;
    return rule;
  }
  Names singles;
  for (const Feature& feature : std::get<ClickSettings>(recommender.model).features.ids) {
    if (feature.split.empty()) singles.push_back(feature.column);
  }
  rule.user_column = singles[in["by"].choice(singles)];
  return rule;
}

SideFiles read_side(const Setting& in) {
  SideFiles side;
  side.format.allows_renamed_key = true;
  if (!in.is_map()) {
    side.files = in.paths();
    return side;
  }
  in.allow({"files", "columns", "separator"});
  if (!in["files"].is_given()) in["files"].refuse("is missing");
  side.files = in["files"].paths();
  side.format.columns = read_names(in["columns"]);
  side.format.separator = read_separator(in["separator"]);
  return side;
}

/// Files without a header must have each column that the job reads.
void require_columns(const Setting& columns, const TableFormat& format, const Schema& schema) {
  if (format.columns.empty()) return;
  if (std::set(format.columns.begin(), format.columns.end()).size() < format.columns.size())
    columns.refuse("has a name twice");
  for (const Column& column : schema) {
    if (std::ranges::contains(format.columns, column.name)) continue;
    if (format.kind == TableFormat::Kind::lists)
      throw InputError(
          "{}: lists hold only users and items, not `{}`; features can come from data.users and "
          "data.items",
          columns.origin(), column.name);
    columns.refuse(fmt::format("lacks `{}`, which the job reads", column.name));
  }
}

}  // namespace

std::vector<std::string> read_names(const Setting& setting) {
  static const std::regex range(R"(([^.]{0,99}?)(\d{1,4})\.\.\1(\d{1,4}))");
  std::vector<std::string> names;
  for (const Setting& item : setting.one_or_more()) {
    const std::string text = item.text();
    if (text.empty() || text.contains('\n')) item.refuse("is not the name of a column");
    if (std::smatch match; std::regex_match(text, match, range)) {
      if (std::stoi(match[2]) > std::stoi(match[3])) item.refuse("must count upward");
      for (int number = std::stoi(match[2]); number <= std::stoi(match[3]); ++number)
        names.push_back(fmt::format("{}{:0{}}", match.str(1), number, match.length(2)));
    } else {
      names.push_back(text);
    }
    if (names.size() > kMaxColumns)
      setting.refuse(fmt::format("is past the limit of {} columns", kMaxColumns));
  }
  return names;
}

void read_name(const Setting& setting, std::string& name) {
  if (!setting.is_given()) return;
  const std::vector<std::string> names = read_names(setting);
  if (names.size() != 1) setting.refuse("must be one name");
  name = names[0];
}

std::string read_separator(const Setting& setting) {
  if (!setting.is_given()) return "";
  if (setting.text().empty() || setting.text().find_first_of("\"\n") != std::string::npos)
    setting.refuse("cannot separate cells");
  return setting.is("\\t") ? "\t" : setting.text();
}

void read_records(const Setting& data, Recommender& recommender) {
  const auto* towers = std::get_if<TwoTowerSettings>(&recommender.model);
  Names keys{"format",    "train", "test",    "validation", "columns",
             "separator", "time",  "shuffle", "cache"};
  if (towers != nullptr) keys.insert(keys.end(), {"users", "items"});
  data.allow(keys);
  RecordFiles& files = recommender.files;
  TableFormat& format = files.format;
  format.kind =
      static_cast<TableFormat::Kind>(data["format"].choice({"csv", "tsv", "lists", "npy"}));
  format.columns = read_names(data["columns"]);
  format.separator = read_separator(data["separator"]);
  const bool is_lists = format.kind == TableFormat::Kind::lists;
  if (is_lists && towers == nullptr) data["format"].refuse("cannot be lists, which have no labels");
  for (const char* key : {"columns", "separator"}) {
    if (is_lists && data[key].is_given()) data[key].refuse("does not apply to lists");
  }
  if (format.kind >= TableFormat::Kind::lists && format.columns.empty()) {
    if (towers == nullptr) data["columns"].refuse("is missing, and NPY files do not name theirs");
    format.columns = {towers->towers[kUser].column, towers->towers[kItem].column};
  }
  if (!data["train"].is_given()) data["train"].refuse("is missing");
  if (!data["test"].is_given())
    data["test"].refuse(
        "is missing; name files, or cut them from the training data by {fraction: 0.1}");
  files.train = data["train"].paths();
  read_name(data["time"], files.time_column);
  files.test = read_holdout(data["test"], files, recommender);
  files.validation = read_holdout(data["validation"], files, recommender);
  files.sides = {read_side(data["users"]), read_side(data["items"])};
  data["cache"].read(files.cache);

  const Recipe recipe = towers != nullptr
                            ? TwoTower(*towers).recipe(files)
                            : ClickModel(std::get<ClickSettings>(recommender.model)).recipe(files);
  require_columns(data["columns"], format, recipe.schema);
  for (const Side side : {kUser, kItem}) {
    if (towers != nullptr)
      require_columns(data[side == kUser ? "users" : "items"]["columns"], files.sides[side].format,
                      (*recipe.profiles)[side]);
  }
}

}  // namespace troupe
