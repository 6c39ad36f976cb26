#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "apps/commands.h"
#include "apps/saved_recommender.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/onnx/model.h"
#include "runtime/text/cells.h"
#include "runtime/text/numbers.h"
#include "runtime/training/exported_model.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

void append_vector(std::string& text, std::span<const float> vector) {
  for (const float& number : vector) {
    if (&number != vector.data()) text += ',';
    append_number(text, number);
  }
}

void append_ids(std::string& text, std::span<const IdIndex> ids, const Vocabulary& names,
                char separator) {
  for (const IdIndex& id : ids) {
    if (&id != ids.data()) text += separator;
    append_cell(text, names.written(id), separator);
  }
}

/// Writes NAME.tsv, as EasyRec's items table, or else NAME.npy and NAME.ids.txt.
class VectorFile {
 public:
  VectorFile(const fs::path& stem, bool is_npy, size_t width)
      : text_(stem.string() + (is_npy ? ".ids.txt" : ".tsv")) {
    if (is_npy) numbers_.emplace(stem.string() + ".npy", npy_type<float>(), width);
    text_.add(is_npy ? "" : "id:int64\tfeature:string\n");
  }

  void add(std::string_view id, std::span<const float> vector) {
    std::string line;
    append_cell(line, id, '\t');
    numbers_ ? numbers_->add(vector) : append_vector(line += '\t', vector);
    text_.add(line + '\n');
  }

  SavedRecommender::OnVector named_by(const Vocabulary& names) {
    return [this, &names](IdIndex id, std::span<const float> vector) {
      add(names.written(id), vector);
    };
  }

  void finish() {
    if (numbers_) numbers_->finish();
    text_.commit();
  }

 private:
  DraftFile text_;
  std::optional<NpyWriter> numbers_;
};

void prefetch_lists(const Catalogue& catalogue, std::span<const IdIndex> users,
                    const std::vector<SplitName>& splits) {
  catalogue.vocabularies[kUser].prefetch(users);
  for (const SplitName split : splits) {
    const Groups& items = catalogue.items_of_users[split];
    for (const IdIndex user : users) prefetch(items.of(user).data());
    for (const IdIndex user : users) catalogue.vocabularies[kItem].prefetch(items.of(user));
  }
}

void write_lists(const fs::path& path, const Catalogue& catalogue, std::span<const IdIndex> users,
                 const std::vector<SplitName>& splits) {
  DraftFile file(path);
  for (const std::span some : std::views::chunk(users, kNamesAtOnce)) {
    prefetch_lists(catalogue, some, splits);
    std::string lines;
    for (const IdIndex user : some) {
      append_cell(lines, catalogue.vocabularies[kUser].written(user), ' ');
      for (const SplitName split : splits) {
        const std::span items = catalogue.items_of_users[split].of(user);
        if (!items.empty()) append_ids(lines += ' ', items, catalogue.vocabularies[kItem], ' ');
      }
      lines += '\n';
    }
    file.add(lines);
  }
  file.commit();
}

void write_truth_table(const fs::path& path, SavedRecommender& model,
                       std::span<const IdIndex> users) {
  const Catalogue& catalogue = model.catalogue();
  DraftFile file(path);
  model.encode(kUser, users, [&](IdIndex user, std::span<const float> vector) {
    std::string items;
    append_ids(items, catalogue.items_of_users[kTest].of(user), catalogue.vocabularies[kItem], ',');
    std::string line;
    append_cell(line, catalogue.vocabularies[kUser].written(user), '\t');
    append_cell(line += '\t', items, '\t');
    append_vector(line += '\t', vector);
    file.add(line + "\t1\n");
  });
  file.commit();
}

void export_towers(SavedRecommender& model, const Job& job, const fs::path& out, bool is_npy) {
  const Catalogue& catalogue = model.catalogue();
  std::vector<IdIndex> users(catalogue.vocabularies[kUser].size());
  std::ranges::iota(users, 0);
  catalogue.vocabularies[kUser].sort(users);
  std::vector<bool> is_cold(users.size());
  for (const Side side : {kUser, kItem}) {
    VectorFile file(out / (side == kUser ? "users" : "items"), is_npy, model.vector_width());
    model.encode(side, side == kUser ? users : catalogue.candidates.items(),
                 [&](IdIndex id, std::span<const float> vector) {
                   if (side == kUser) is_cold[id] = is_cold_user(vector);
                   file.add(catalogue.vocabularies[side].written(id), vector);
                 });
    file.finish();
  }
  write_lists(out / "exclude.txt", catalogue, users, seen_before(kTest, job.eval));
  std::vector<IdIndex> tested = users_in(catalogue.items_of_users[kTest]);
  std::erase_if(tested, [&](IdIndex user) { return is_cold[user]; });
  is_npy ? write_lists(out / "truth.txt", catalogue, tested, {kTest})
         : write_truth_table(out / "truth.tsv", model, tested);
}

/// A table's name is the user's text, so only letters, digits and a few marks stay as they are.
std::string file_name_for(const std::string& table) {
  std::string name;
  for (const unsigned char letter : table)
    name += std::isalnum(letter) != 0 || letter == '_' || letter == '-'
                ? std::string(1, letter)
                : fmt::format("%{:02X}", letter);
  return name;
}

void export_tables(SavedRecommender& model, const fs::path& out, bool is_npy) {
  for (uint32_t index = 0; index < model.tables().size(); ++index) {
    const Table& table = model.tables()[index];
    VectorFile file(out / file_name_for(table.name), is_npy, table.width);
    model.read_table(index, file.named_by(model.catalogue().vocabularies[index]));
    file.finish();
  }
}

void export_users_model(const RunFolder& folder, const Job& job, const fs::path& out, bool is_npy,
                        Console& console) {
  const auto [layout, tables] = holdings_of_users_model(folder, job);
  if (layout.parameters().empty() && tables.empty())
    throw InputError("the model of {} has no embeddings", folder.path().string());
  SavedModel model(folder.path(), job, layout, tables, console.warner());
  const auto lock = RunFolder(out).lock();
  for (uint32_t index = 0; index < tables.size(); ++index) {
    VectorFile file(out / file_name_for(tables[index].name), is_npy, tables[index].width);
    const std::vector keys = model.keys(index);
    model.read_rows(index, keys, [&](size_t i, std::span<const float> row) {
      file.add(std::to_string(keys[i]), row);
    });
    file.finish();
  }
  for (const Parameter& variable : layout.parameters()) {
    const Array all{DType::f32, model.shares()->front().values.segments[variable.segment]};
    write_npy(out / (file_name_for(variable.name) + ".variable.npy"), npy_type<float>(),
              variable.shape,
              all.slice(variable.offset, variable.size()).buffer.as<const std::byte>());
  }
}

void export_onnx(const RunFolder& folder, const Job& job, const fs::path& file,
                 Console& console) try {
  require_new_path(file, "--onnx");
  const std::string bytes = exported_model(folder, job, console.warner());
  create_directories(absolute(file).parent_path());
  replace_file(file, bytes);
  console.info("the model is " + file.string());
  if (onnx::parse_model(bytes, file).scales_bytes)
    console.info("it was trained on bytes divided by 255, so divide its input by 255 too");
} catch (const std::system_error& error) {
  throw InputError("{}", error.what());
}

}  // namespace

int export_command(const ExportOptions& options, const Extensions& extensions) {
  Console console;
  const RunFolder folder(local_copy({}, options.run_folder));
  if (!options.accepts_failed_run) folder.require_not_failed(kLastCheckpointFlag);
  const Job job = folder.read_job(extensions);
  if (options.onnx.empty() && options.embeddings.empty())
    throw InputError("give --onnx FILE or --embeddings DIR");
  const fs::path out = options.embeddings;
  if (std::error_code ignored; exists(out) && !(is_directory(out) && is_empty(out, ignored)))
    throw InputError("{} is not an empty folder; choose another --embeddings", out.string());
  if (!options.onnx.empty()) export_onnx(folder, job, options.onnx, console);
  if (out.empty()) return 0;
  const bool is_npy = options.format == "npy";
  if (job.recommender) {
    SavedRecommender model(folder, job, console);
    const auto lock = RunFolder(out).lock();
    model.has_towers() ? export_towers(model, job, out, is_npy) : export_tables(model, out, is_npy);
  } else {
    export_users_model(folder, job, out, is_npy, console);
  }
  console.info("the embeddings are in " + out.string());
  return 0;
}

}  // namespace troupe
