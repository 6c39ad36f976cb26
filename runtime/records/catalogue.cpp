#include "runtime/records/catalogue.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/records/sample_writer.h"

namespace troupe {
namespace {

constexpr std::array<const char*, 2> kSideNames{"users", "items"};

constexpr std::array<std::string_view, 6> kColumnKindNames{"key",    "id",    "bag",
                                                           "number", "label", "time"};
constexpr const char* kHashedColumns = "hashed_columns";

/// The inverse of `describe`. A vocabulary that is not in `vocabularies` gets an index past its
/// end.
Schema parse_schema(std::string_view text, const std::vector<std::string>& vocabularies) {
  Schema schema;
  const std::vector<std::string> lines = absl::StrSplit(std::string(text), '\n', absl::SkipEmpty());
  for (const std::string& line : lines) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits('\t', 3));
    const auto kind = static_cast<Column::Kind>(std::ranges::find(kColumnKindNames, fields.at(1)) -
                                                kColumnKindNames.begin());
    const auto vocabulary = std::ranges::find(vocabularies, fields.at(2)) - vocabularies.begin();
    schema.emplace_back(fields[0], kind, kind <= Column::Kind::bag ? vocabulary : 0, fields.at(3));
  }
  return schema;
}

std::string vocabulary_name(size_t index) { return fmt::format("ids{}", index); }

/// Without this check, a wrong or empty file would silently leave all ids without features.
void require_common_id(const CatalogueSources& sources, Side side, const std::string& name) {
  const Samples& described = sources.sides[side];
  if (described.size() == 0) throw InputError("data.{} has no rows", name);
  std::vector<bool> is_described(sources.dictionaries[side].size());
  described.for_each([&](size_t sample) { is_described[described.key(sample, 0)] = true; });
  const Samples& train = sources.splits[kTrain];
  size_t match_count = 0;
  train.for_each(
      [&](size_t sample) { match_count += is_described[train.key(sample, side)] ? 1 : 0; });
  if (sources.has_guessed_key[side] && 2 * match_count < train.size()) {
    throw InputError(
        "data.{0} has no column `{1}`, and its other column matches only {2} of {3} training rows; "
        "name the id column `{1}`, in the file or in data.{0}.columns",
        name, train.schema()[side].name, match_count, train.size());
  }
  // A warm start's file may describe only the ids that are new.
  if (match_count > 0 || sources.inherited != nullptr) return;
  const Vocabulary ids = sources.dictionaries[side].vocabulary();
  throw InputError("no id of data.{} is in data.train: the first are {} and {}", name,
                   shown(ids.written(described.key(0, 0))), shown(ids.written(train.key(0, side))));
}

/// An id's features come from its side file, else its last training sample, else an earlier run,
/// else its first held-out sample.
void write_profiles(const ArrayFolder& folder, Side side, const Recipe& recipe,
                    const CatalogueSources& sources, const Intake& intake) {
  struct Source {
    const Samples* samples = nullptr;
    size_t sample = 0;
  };
  const Schema& schema = (*recipe.profiles)[side];
  const std::string name = kSideNames[side];
  std::vector<Source> best(schema.size() > 1 ? sources.dictionaries[side].size() : 0);
  const auto offer = [&](const Samples& samples, size_t column, bool replaces) {
    if (best.empty()) return;
    samples.for_each([&](size_t sample) {
      Source& source = best[samples.key(sample, column)];
      if (replaces || source.samples == nullptr) source = {&samples, sample};
    });
  };
  const bool has_side_file = !recipe.files.sides[side].files.empty();
  if (sources.inherited != nullptr) offer(sources.inherited->profiles[side], 0, true);
  offer(has_side_file ? sources.sides[side] : sources.splits[kTrain], has_side_file ? 0 : side,
        true);
  for (const SplitName split : {kValidation, kTest}) {
    if (!has_side_file) offer(sources.splits[split], side, false);
  }
  if (has_side_file && !best.empty() && !recipe.files.is_format_1)
    require_common_id(sources, side, name);
  if (const auto count = std::ranges::count(best, nullptr, &Source::samples);
      has_side_file && count > 0)
    intake.note(fmt::format("{} {} are not in data.{}, and have no features", count, name, name));

  NpyWriter bags = folder.writer<IdIndex>(name + ".bags");
  SampleWriter out(folder, name, schema, bags);
  for (IdIndex id = 0; id < best.size(); ++id) out.copy(id, best[id].samples, best[id].sample);
  out.finish();
  bags.finish();
  folder.write_text(name + ".columns", describe(schema, recipe.vocabularies));
}

void write_interactions(const ArrayFolder& folder, const CatalogueSources& sources) {
  for (const SplitName split : {kTrain, kTest, kValidation}) {
    const Samples& samples = sources.splits[split];
    const bool inherits = split == kTrain && sources.inherited != nullptr;
    const size_t users = samples.size() > 0 ? sources.dictionaries[kUser].size() : 0;
    Groups::write(folder, kSplitNames[split], users, [&](const Groups::Pair& pair) {
      if (inherits) sources.inherited->items_of_users[kTrain].list(pair);
      samples.for_each(
          [&](size_t sample) { pair(samples.key(sample, kUser), samples.key(sample, kItem)); });
    });
  }
  ArrayFolder written = folder;
  std::vector<bool> is_seen(sources.dictionaries[kItem].size());
  Groups(written, kSplitNames[kTrain]).list([&](IdIndex, IdIndex item) { is_seen[item] = true; });
  std::vector<IdIndex> seen;
  for (IdIndex item = 0; item < is_seen.size(); ++item) {
    if (is_seen[item]) seen.push_back(item);
  }
  Candidates::write(folder, sources.dictionaries[kItem].vocabulary(), std::move(seen));
}

}  // namespace

std::string describe(const Schema& schema, const std::vector<std::string>& vocabularies) {
  std::string text;
  for (const Column& column : schema) {
    text += fmt::format(
        "{}\t{}\t{}\t{}\n", column.name, kColumnKindNames.at(std::to_underlying(column.kind)),
        column.kind <= Column::Kind::bag ? vocabularies[column.vocabulary] : "", column.split);
  }
  return text;
}

Catalogue::Catalogue(const std::filesystem::path& path, const Recipe& recipe)
    : folder(path), vocabularies(recipe.vocabularies.size()) {
  const std::vector<std::string> names =
      absl::StrSplit(std::string(folder.read_text("vocabularies")), '\n');
  for (size_t i = 0; i < vocabularies.size(); ++i) {
    const size_t saved = std::ranges::find(names, recipe.vocabularies[i]) - names.begin();
    if (saved < names.size()) vocabularies[i] = Vocabulary::read(folder, vocabulary_name(saved));
  }
  if (exists(path / fmt::format("{}.npy", kHashedColumns)))
    hashed_columns = absl::StrSplit(std::string(folder.read_text(kHashedColumns)), '\n');
  if (!recipe.profiles || !exists(path / "candidates.npy")) return;
  for (const SplitName split : {kTrain, kTest, kValidation})
    items_of_users[split] = Groups(folder, kSplitNames[split]);
  candidates = Candidates(folder);
  for (const Side side : {kUser, kItem}) {
    const std::string name = kSideNames[side];
    profiles[side] = Samples(parse_schema(folder.read_text(name + ".columns"), recipe.vocabularies),
                             folder.read<uint32_t>(name), folder.read<IdIndex>(name + ".bags"));
  }
}

void write_catalogue(const std::filesystem::path& path, const Recipe& recipe,
                     const CatalogueSources& sources, const Intake& intake) {
  std::filesystem::create_directory(path);
  const ArrayFolder folder(path);
  folder.write_text("vocabularies", fmt::to_string(fmt::join(recipe.vocabularies, "\n")));
  for (size_t i = 0; i < sources.dictionaries.size(); ++i)
    sources.dictionaries[i].write(folder, vocabulary_name(i));
  if (!sources.hashed_columns.empty())
    folder.write_text(kHashedColumns, fmt::to_string(fmt::join(sources.hashed_columns, "\n")));
  if (recipe.profiles) {
    write_interactions(folder, sources);
    for (const Side side : {kUser, kItem}) write_profiles(folder, side, recipe, sources, intake);
  }
  folder.seal();
}

}  // namespace troupe
