#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/report/console.h"
#include "runtime/report/run_folder.h"
#include "runtime/training/assemble.h"
#include "runtime/training/saved_model.h"

namespace troupe {
namespace {

Job job_to_score(const RunFolder& folder, std::vector<std::string> overrides,
                 const Extensions& extensions) {
  // Another folder replaces the files that the job named.
  if (std::ranges::any_of(overrides, [](const auto& set) { return set.starts_with("data.dir="); }))
    overrides.insert(overrides.begin(), "data={}");
  Job job = folder.read_job(extensions, overrides);
  if (job.hit_rate)
    throw InputError("{} is a hit-rate run, which has no model", folder.path().string());
  job.cluster.workers = job.cluster.shards = 1;
  return job;
}

}  // namespace

int eval_command(const EvalOptions& options, const Extensions& extensions) {
  Console console;
  const RunFolder folder(local_copy({}, options.run_folder));
  if (!options.accepts_failed_run) folder.require_not_failed(kLastCheckpointFlag);
  const Job job = job_to_score(folder, options.overrides, extensions);
  const Workload workload =
      assemble(job, {.shares_memory = false,
                     .clock = std::make_shared<SteadyClock>(),
                     .observer = job.recommender ? &console : nullptr,
                     .inherited_catalogue = if_present(folder.inherited_catalogue()),
                     .needs_training_images = false});
  SavedModel saved(folder.path(), workload.job, workload.layout, workload.tables, console.warner());

  const std::unique_ptr<Device> device = workload.make_device(0);
  Evaluation evaluation(workload.evaluation_units, workload.make_scoreboard());
  for (uint64_t unit = 0; unit < workload.evaluation_units; ++unit) {
    saved.serve(device->read({.is_evaluation = true, .index = unit}),
                [&](DeviceTask task) -> std::optional<RowRequest> {
                  task.index = unit;
                  Scored scored = device->score(task);
                  if (auto* request = std::get_if<RowRequest>(&scored)) return std::move(*request);
                  evaluation.add(unit, std::get<Tally>(scored));
                  return {};
                });
  }
  require_finite(evaluation.metrics());
  const nlohmann::ordered_json json{{"checkpoint", saved.checkpoint().name},
                                    {"model_digest", saved.checkpoint().manifest.digest()},
                                    {"metrics", evaluation.metrics()}};
  fmt::print("{}\n", json.dump(2));
  return 0;
}

}  // namespace troupe
