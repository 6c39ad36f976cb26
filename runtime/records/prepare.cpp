#include "runtime/records/prepare.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <utility>

#include "runtime/records/cache.h"
#include "runtime/records/holdout.h"
#include "runtime/records/sample_writer.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// Raise it whenever the same files would be prepared differently.
constexpr int kCacheFormat = 4;

/// Replaces each pattern by its files, and returns all of those.
Paths resolve(RecordFiles& files) {
  Paths all;
  for (Paths* patterns : files.inputs()) {
    *patterns = find_files(*patterns);
    all.append_range(*patterns);
  }
  return all;
}

std::string describe(const TableFormat& format, const Paths& files) {
  std::string text = fmt::format("{} {:?} {}\n", std::to_underlying(format.kind), format.separator,
                                 fmt::join(format.columns, "\t"));
  for (const fs::path& file : files) text += file.string() + "\n";
  return text;
}

std::string describe_rules(const RecordFiles& files) {
  constexpr std::array kKinds{"none", "files", "fraction", "since", "last"};
  std::vector<std::string> rules;
  for (const Holdout* rule : {&files.test, &files.validation}) {
    rules.push_back(kKinds.at(static_cast<size_t>(rule->kind)));
    if (rule->kind > Holdout::Kind::files)
      rules.back() += fmt::format(" {}", static_cast<double>(rule->value));
    if (rule->kind == Holdout::Kind::last) rules.back() += " by " + rule->user_column;
  }
  return fmt::format("test {}, validation {}", rules[0], rules[1]);
}

std::string describe(const Recipe& recipe) {
  const RecordFiles& files = recipe.files;
  std::string text = fmt::format("{} {}\n{}", kCacheFormat, describe_rules(files),
                                 describe(recipe.schema, recipe.vocabularies));
  for (const Holdout* rule : {&files.test, &files.validation})
    text += fmt::format("{:a} {} {}\n", rule->value, rule->is_date, files.is_format_1);
  for (const Paths& paths : {files.train, files.test.files, files.validation.files})
    text += describe(files.format, paths);
  for (const Side side : {kUser, kItem}) {
    text += describe(files.sides[side].format, files.sides[side].files);
    if (recipe.profiles) text += describe((*recipe.profiles)[side], recipe.vocabularies);
  }
  return text;
}

/// The one pass over the files.
class Preparation {
 public:
  Preparation(const fs::path& path, const Recipe& recipe, const Catalogue* inherited,
              Intake& intake)
      : folder_(path),
        recipe_(recipe),
        inherited_(inherited),
        intake_(intake),
        dictionaries_(recipe.vocabularies.size()) {
    for (size_t i = 0; i < dictionaries_.size() && inherited != nullptr; ++i)
      dictionaries_[i].inherit(inherited->vocabularies[i]);
  }

  void run() {
    parse_files();
    if (samples(kSplitNames[kTrain], recipe_.schema).size() == 0)
      throw InputError("{} has no rows", recipe_.files.train[0].string());
    CatalogueSources sources{.dictionaries = dictionaries_, .inherited = inherited_};
    const RecordFiles& files = recipe_.files;
    sources.has_guessed_key = has_guessed_key_;
    sources.hashed_columns = choose_hashed_columns();
    cut(kTest, files.test, sources.hashed_columns);
    cut(kValidation, files.validation, sources.hashed_columns);
    if (inherited_ != nullptr && recipe_.profiles && !files.is_format_1) add_earlier_holdout();
    for (const SplitName split : {kTrain, kTest, kValidation}) {
      sources.splits[split] = samples(kSplitNames[split], recipe_.schema);
      if (sources.splits[split].size() > 0 ||
          (split == kValidation && files.validation.kind == Holdout::Kind::none))
        continue;
      throw InputError("data.{} has no rows{}", kSplitNames[split],
                       split == kTrain && files.test.kind > Holdout::Kind::files
                           ? " beside those held out"
                           : "");
    }
    if (recipe_.profiles) {
      for (const Side side : {kUser, kItem})
        sources.sides[side] = samples(side_name(side), (*recipe_.profiles)[side]);
    }
    count_items(sources.splits[kTrain]);
    write_catalogue(folder_.path() / "catalogue", recipe_, sources, intake_);
  }

 private:
  static std::string side_name(Side side) { return fmt::format("side{}", static_cast<int>(side)); }

  Samples samples(const std::string& name, const Schema& schema) {
    return {schema, folder_.read<uint32_t>(name), folder_.read<IdIndex>("bags")};
  }

  std::vector<size_t> id_counts() const {
    std::vector<size_t> counts(dictionaries_.size());
    std::ranges::transform(dictionaries_, counts.begin(), &Dictionary::size);
    return counts;
  }

  /// So many new ids usually mean that the two files write them differently.
  void note_strangers(const std::vector<size_t>& trained_ids) const {
    for (size_t table = 0; table < trained_ids.size(); ++table) {
      const size_t fresh = dictionaries_[table].size() - trained_ids[table];
      if (fresh > 0 && 2 * fresh >= trained_ids[table])
        intake_.note(
            fmt::format("data.test has {} ids of `{}` that are not among the {} of data.train; "
                        "`7`, `07` and `7.0` are different ids",
                        fresh, recipe_.vocabularies[table], trained_ids[table]));
    }
  }

  void parse_files() {
    const RecordFiles& files = recipe_.files;
    std::array<bool, 2> negative_labels{};
    const auto parse = [&](const std::string& name, const Paths& paths, const TableFormat& format,
                           const Schema& schema, bool has_distinct_keys) {
      std::vector<std::string> wanted;
      for (const Column& column : schema) wanted.push_back(column.name);
      SampleWriter out(folder_, name, schema, bags_);
      std::vector<bool> is_seen;
      read_table(paths, format, wanted, intake_, [&](const TableRow& row) {
        out.parse(row, dictionaries_);
        if (!has_distinct_keys) return;
        has_guessed_key_[schema[0].vocabulary] =
            has_guessed_key_[schema[0].vocabulary] || row.has_guessed_key;
        is_seen.resize(std::max<size_t>(is_seen.size(), out.last_key() + 1));
        if (is_seen[out.last_key()])
          throw BadContent("the id {} has a row already", shown(row.cells[0]));
        is_seen[out.last_key()] = true;
      });
      out.finish();
      std::ranges::transform(negative_labels, out.get_negative_labels(), negative_labels.begin(),
                             std::logical_or());
      if (negative_labels[0] && negative_labels[1])
        throw InputError(
            "the column `{}` has both -1 and 0, so it is unclear which is the negative label; use "
            "only one of them, in all splits",
            schema[0].name);
    };
    parse(kSplitNames[kTrain], files.train, files.format, recipe_.schema, false);
    const std::vector<size_t> trained_ids = id_counts();
    parse(kSplitNames[kTest], files.test.files, files.format, recipe_.schema, false);
    note_strangers(trained_ids);
    parse(kSplitNames[kValidation], files.validation.files, files.format, recipe_.schema, false);
    for (const Side side : {kUser, kItem}) {
      const SideFiles& table = files.sides[side];
      if (recipe_.profiles)
        parse(side_name(side), table.files, table.format, (*recipe_.profiles)[side], true);
    }
    bags_.finish();
  }

  /// A warm start hashes the columns that the earlier run did, so that each row keeps its split. If
  /// that run was of format 1, there are none.
  std::vector<std::string> choose_hashed_columns() const {
    std::vector<std::string> names;
    if (recipe_.profiles || recipe_.files.is_format_1) return names;
    for (const Column& column : recipe_.schema) {
      if (column.kind <= Column::Kind::number &&
          (inherited_ == nullptr ||
           std::ranges::contains(inherited_->hashed_columns, get_hashed_name(column))))
        names.push_back(get_hashed_name(column));
    }
    const auto is_lost = [&](const std::string& name) {
      return !std::ranges::contains(names, name);
    };
    if (inherited_ != nullptr && std::ranges::any_of(inherited_->hashed_columns, is_lost) &&
        std::ranges::contains(std::array{recipe_.files.test.kind, recipe_.files.validation.kind},
                              Holdout::Kind::fraction))
      intake_.note(
          "a feature of the earlier run is gone, so `fraction` chooses other rows: any that both "
          "runs read may have been trained on");
    return names;
  }

  /// The interactions that the earlier run held out become the first training rows, unless this
  /// run's data has them too.
  void add_earlier_holdout() {
    Groups::write(folder_, "pairs", dictionaries_[kUser].size(), [&](const Groups::Pair& pair) {
      for (const char* name : kSplitNames) {
        const Samples split = samples(name, recipe_.schema);
        split.for_each([&](size_t row) { pair(split.key(row, kUser), split.key(row, kItem)); });
      }
    });
    const Groups current(folder_, "pairs");
    const Samples train = samples(kSplitNames[kTrain], recipe_.schema);
    for (const char* name : {kSplitNames[kTrain], "pairs.ends", "pairs.members"})
      folder_.remove(name);
    SampleWriter out(folder_, kSplitNames[kTrain], recipe_.schema, bags_);
    size_t count = 0;
    for (const SplitName split : {kValidation, kTest}) {
      inherited_->items_of_users[split].list([&](IdIndex user, IdIndex item) {
        if (std::ranges::binary_search(current.of(user), item)) return;
        out.add_interaction({user, item}, inherited_->profiles);
        ++count;
      });
    }
    train.for_each([&](size_t sample) { out.add_record(train.record(sample)); });
    out.finish();
    bags_.finish();
    if (count > 0)
      intake_.note(fmt::format("{} rows that the earlier run held out are trained on", count));
  }

  void cut(SplitName split, const Holdout& rule, const std::vector<std::string>& hashed_columns) {
    if (rule.kind <= Holdout::Kind::files) return;
    const Samples all = samples(kSplitNames[kTrain], recipe_.schema);
    folder_.remove(kSplitNames[kTrain]);
    const HoldoutOptions options{dictionaries_, split, hashed_columns, recipe_.files.is_format_1,
                                 kSplitNames[split]};
    cut_holdout(all, rule, options, folder_.writer<uint32_t>(kSplitNames[kTrain]),
                folder_.writer<uint32_t>(kSplitNames[split]));
    folder_ = ArrayFolder(folder_.path());
  }

  void count_items(const Samples& train) {
    std::vector<uint32_t> counts(recipe_.profiles ? dictionaries_[kItem].size() : 0);
    if (recipe_.profiles) {
      train.for_each([&](size_t sample) {
        uint32_t& count = counts[train.key(sample, kItem)];
        count += count < ~uint32_t{0} ? 1 : 0;
      });
    }
    folder_.write("item_counts", counts);
  }

  ArrayFolder folder_;
  const Recipe& recipe_;
  const Catalogue* inherited_;
  Intake& intake_;
  std::vector<Dictionary> dictionaries_;
  std::array<bool, 2> has_guessed_key_{};
  NpyWriter bags_ = folder_.writer<IdIndex>("bags");
};

fs::path prepared_folder(Recipe recipe, const fs::path& inherited,
                         const Intake::Listener& listener) {
  const std::string settings = describe(recipe);
  const Paths files = resolve(recipe.files);
  const uint64_t heritage = inherited.empty() ? 0 : ArrayFolder(inherited).verify();
  const Cache cache = recipe.files.cache.empty() ? Cache::of_user() : Cache{recipe.files.cache};
  return cache.folder_for(
      settings, fmt::format("{}{}", stamp_of(files), heritage), [&](const fs::path& path) {
        std::string notes;
        Intake intake(
            files, {listener.on_progress, [&](const std::string& note) { notes += note + "\n"; }});
        std::optional<Catalogue> earlier;
        if (!inherited.empty()) earlier.emplace(inherited, recipe);
        Preparation(path, recipe, earlier ? &*earlier : nullptr, intake).run();
        const ArrayFolder folder(path);
        folder.write_text("notes", notes);
        folder.write("checksum", std::vector{intake.checksum() + heritage});
      });
}

}  // namespace

PreparedData::PreparedData(const Recipe& recipe, const fs::path& inherited,
                           const Intake::Listener& listener)
    : folder(prepared_folder(recipe, inherited, listener)),
      catalogue(folder.path() / "catalogue", recipe),
      item_counts(folder.read<uint32_t>("item_counts")) {
  const std::span bags = folder.read<IdIndex>("bags");
  for (const SplitName split : {kTrain, kTest, kValidation})
    splits[split] = Samples(recipe.schema, folder.read<uint32_t>(kSplitNames[split]), bags);
  std::vector<std::string> names;
  for (const Column& column : recipe.schema) names.push_back(column.name + column.split);
  fingerprint = fmt::format("{} training rows of {}, {}, checksum {:016x}", splits[kTrain].size(),
                            fmt::join(names, " "), describe_rules(recipe.files),
                            folder.read<uint64_t>("checksum")[0]);
  const std::string notes(folder.read_text("notes"));
  for (const auto note : absl::StrSplit(notes, '\n', absl::SkipEmpty()))
    listener.on_note(std::string(note));
}

}  // namespace troupe
