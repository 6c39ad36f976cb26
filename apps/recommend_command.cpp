#include <fmt/format.h>

#include <numeric>

#include "apps/commands.h"
#include "apps/saved_recommender.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/text/cells.h"

namespace troupe {
namespace {

std::vector<IdIndex> chosen_users(const RecommendOptions& options, const Vocabulary& known) {
  std::vector<IdIndex> users(options.users.empty() ? known.size() : 0);
  std::ranges::iota(users, 0);
  known.sort(users);
  for (const std::string& id : options.users) {
    const auto user = known.find(trimmed(id));
    if (!user) throw InputError("the data of {} has no user {}", options.run_folder, shown(id));
    users.push_back(*user);
  }
  return users;
}

}  // namespace

int recommend_command(const RecommendOptions& options, const Extensions& extensions) {
  Console console;
  const RunFolder folder(local_copy({}, options.run_folder));
  if (!options.accepts_failed_run) folder.require_not_failed(kLastCheckpointFlag);
  Job job = folder.read_job(extensions);
  job.eval.top_ks = {options.top_k};
  if (options.includes_seen) job.eval.excludes_seen = false;
  require_new_path(options.out, "--out");
  SavedRecommender model(folder, job, console);
  if (!model.has_towers()) throw InputError("only a two_tower model can recommend");

  const Catalogue& catalogue = model.catalogue();
  const std::vector<IdIndex> users = chosen_users(options, catalogue.vocabularies[kUser]);
  std::optional<DraftFile> file;
  if (!options.out.empty()) file.emplace(options.out);
  const auto write = [&](const std::string& text) {
    file ? file->add(text) : fmt::print("{}", text);
  };
  write("user\trank\titem\tscore\n");
  model.rank(users, [&](IdIndex user, std::span<const Match> best) {
    std::string name;
    append_cell(name, catalogue.vocabularies[kUser].written(user), '\t');
    std::string lines;
    for (size_t rank = 0; rank < best.size(); ++rank) {
      fmt::format_to(std::back_inserter(lines), "{}\t{}\t", name, rank + 1);
      append_cell(
          lines,
          catalogue.vocabularies[kItem].written(catalogue.candidates.items()[best[rank].item]),
          '\t');
      fmt::format_to(std::back_inserter(lines), "\t{}\n", static_cast<float>(best[rank].score));
    }
    write(lines);
  });
  if (file) file->commit();
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  return 0;
}

}  // namespace troupe
