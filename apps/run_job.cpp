#include "apps/run_job.h"

#include <fmt/format.h>
#include <unistd.h>

#include <random>

#include "actors/hosts/live_host.h"
#include "actors/hosts/simulator.h"
#include "apps/hosting.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/onnx/model.h"
#include "runtime/report/pages/pages.h"
#include "runtime/roles/archivist.h"
#include "runtime/simulation/event_queue.h"
#include "runtime/simulation/stand_in.h"
#include "runtime/store/local_store.h"
#include "runtime/store/memory_store.h"
#include "runtime/store/s3_client.h"
#include "runtime/training/assemble.h"
#include "runtime/training/warm_start.h"

namespace troupe {
namespace {

/// Each pair of a worker and a shard has two sockets. A simulation has none, and no such limit.
constexpr int kMaxConnections = 4096;

JobResult run_simulated(Venue venue) {
  if (venue.workload->job.scenario.has_arithmetic) return simulate(venue).result;
  const StandIn stand_in = stand_in_for(*venue.workload);
  venue.workload = std::make_shared<Workload>(stand_in.workload);
  venue.store = make_memory_store();
  JobResult result = simulate(venue, {stand_in.frame_scale}).result;
  result.model_digest.clear();
  return result;
}

/// Whether eval.patience or an actor ended the job at `manifest`, and would do so again.
bool has_stopped_early(const Job& job, const Manifest& manifest) {
  const EvalSettings& eval = job.eval;
  return (manifest.steering.wants_stop && !job.actors.empty()) ||
         (eval.patience && eval.keep_best.count_since_best(manifest.series) >= *eval.patience);
}

/// Otherwise the finished run's model would pass for the result of settings that it never used.
void require_same_settings(const Job& job, const RunFolder& folder) {
  auto stored = list_training_settings(load_document(folder.job_file()));
  auto current = list_training_settings(parse_document(job.resolved_text, "the job"));
  for (const auto& entry : stored) current.try_emplace(entry.first, "not set");
  std::vector<std::string> differences;
  for (const auto& [name, value] : current) {
    const std::string& stored_value = stored.try_emplace(name, "not set").first->second;
    if (value != stored_value)
      differences.push_back(fmt::format("{} was {} and is now {}", name, stored_value, value));
  }
  if (differences.empty()) return;
  throw InputError("{} holds a finished run with other settings: {}; choose another --out",
                   folder.path().string(), fmt::join(differences, ", "));
}

/// The exit status of the job in `folder`, if nothing of it is left to do. Changes nothing, and
/// throws InputError if the folder holds another job.
std::optional<int> check_resume(const Workload& workload, const RunFolder& folder,
                                const Store& store, Console& console) {
  // The coordinator reports those that it passes over.
  const auto newest = newest_sound_checkpoint(
      store, [](const std::string&) {},
      [&](const Checkpoint& checkpoint) {
        require_resumable(workload, checkpoint.manifest);
        verify(store, checkpoint.manifest);
      });
  if (!newest && folder.has_final_summary()) {
    throw InputError("{} holds a finished run with no checkpoint; choose another --out",
                     folder.path().string());
  }
  if (!newest)
    console.info("there is no checkpoint to resume from, so the job starts from the beginning");
  if (!newest || !folder.has_final_summary()) return {};
  const bool is_stopped = has_stopped_early(workload.job, newest->manifest);
  if (!is_stopped && newest->manifest.lease < workload.plan.leases()) return {};
  require_same_settings(workload.job, folder);
  if (is_stopped) {
    console.info("this job has already finished: it stopped early");
  } else {
    console.info(
        fmt::format("this job has already finished{}",
                    workload.job.hit_rate ? "" : "; raise train.epochs to train it further"));
  }
  JobResult result{.series = newest->manifest.best ? newest->manifest.series
                                                   : folder.summarized_series()};
  result.note_saved(newest->manifest, workload.plan);
  result.verdicts = judge(workload.job.checks, result.series_ending_with_model());
  if (!result.verdicts.empty())
    console.info(
        "its reports keep the checks that it ran with; `troupe check --out` writes new ones");
  console.show_result(result);
  return result.exit_status();
}

void require_new(const RunFolder& folder) {
  if (!folder.holds_a_run()) return folder.require_no_foreign_files();
  throw InputError("{} holds an earlier run; choose another --out, or go on with it by --resume",
                   folder.path().string());
}

std::string describe_start(const Workload& workload) {
  if (workload.job.hit_rate) return "searching";
  std::string model = fmt::format("{} parameters", workload.layout.trainable_count());
  if (!workload.tables.empty())
    model = fmt::format("{} tables and {} dense parameters", workload.tables.size(),
                        workload.layout.trainable_count());
  return fmt::format("training {} for {} batches", model,
                     workload.plan.batches_before(workload.plan.leases()));
}

Workload prepare(Job job, const RunOptions& options, Hosting hosting, Console& console) {
  if (options.mode == "simulate") {
    // Real time and the number of cores must not leak into a run that is to replay anywhere.
    hosting.clock = std::make_shared<EventQueue>();
    job.cluster.threads = job.cluster.threads.value_or(1);
    hosting.has_arithmetic = job.scenario.has_arithmetic;
    if (options.resume && !hosting.has_arithmetic)
      throw InputError("a simulation without arithmetic cannot --resume");
    if (!hosting.has_arithmetic) {
      if (job.hit_rate) throw InputError("a hit-rate job needs simulate.arithmetic");
      if (!job.checks.empty()) console.warn("without arithmetic, the job's checks are left out");
      job.train.warm_start.clear();
      resolve_precision(job, hosting);
    }
  } else if (!hosting.neighbours && job.cluster.workers * job.cluster.shards > kMaxConnections) {
    throw InputError(
        "{} workers times {} shards is past one machine's limit of {}; try --mode simulate",
        job.cluster.workers, job.cluster.shards, kMaxConnections);
  }
  return assemble(job, hosting);
}

Hosting hosting_for(Job& job, const RunOptions& options, const RunSite& site, bool has_checkpoint,
                    Observer& observer) {
  Hosting hosting{.shares_memory = options.mode == "threads" && !site.coordinate,
                  .clock = std::make_shared<SteadyClock>(),
                  .observer = &observer};
  if (site.coordinate) {
    hosting.neighbours = 1;
    job.train.devices = {DeviceChoice::cpu};
  }
  if (has_checkpoint) {
    job.set_run_format(RunFolder(options.out).read_format());
    job.train.warm_start.clear();
    hosting.inherited_catalogue = if_present(RunFolder(options.out).inherited_catalogue());
  }
  inherit_from_warm_start(job, hosting);
  return hosting;
}

/// Puts into the folder all that it takes to open the run later.
void begin_in(const RunFolder& folder, const Workload& workload, const Hosting& hosting,
              bool has_checkpoint) {
  const Job& job = workload.job;
  withdraw_pages(folder.path());
  folder.begin(job);
  if (!has_checkpoint && job.recommender)
    RunFolder::keep_catalogue(hosting.inherited_catalogue, folder.inherited_catalogue());
  if (job.recommender && !(has_checkpoint && exists(folder.catalogue())))
    RunFolder::keep_catalogue(workload.catalogue, folder.catalogue());
  if (!job.onnx_file.empty() && !(has_checkpoint && exists(folder.onnx_file())))
    replace_file(folder.onnx_file(), onnx::training_copy(job.onnx_file, job.run_format == 1));
}

}  // namespace

int run_in_folder(Job given, const RunOptions& options, const RunSite& site,
                  const Remote& remote) try {
  Console& console = site.console;
  const auto checkpoints_of = [&](const RunFolder& folder) {
    return remote.checkpoints ? remote.checkpoints : open_local_store(folder.checkpoints());
  };
  if (!options.out.empty() && !options.resume) require_new(RunFolder(options.out));
  // The local copy of a run on S3 is a new directory, and may lack its checkpoints.
  if (options.resume && remote.url.empty()) RunFolder(options.out).require_no_foreign_files();
  const bool has_checkpoint =
      options.resume && !list_checkpoints(*checkpoints_of(RunFolder(options.out))).empty();
  const auto sockets = options.mode == "processes" ? make_socket_folder() : nullptr;
  ReadingWatch watch(console, *site.interruption);
  Hosting hosting = hosting_for(given, options, site, has_checkpoint, watch);
  if (sockets) hosting.scratch = sockets->path();
  auto workload =
      std::make_shared<const Workload>(prepare(std::move(given), options, hosting, console));
  const Job& job = workload->job;
  require_trainable(job, has_checkpoint);
  std::optional<WarmStart> warm_start;
  if (!job.train.warm_start.empty()) warm_start.emplace(*workload, console);

  const RunFolder folder =
      options.out.empty() ? RunFolder::fresh(job.name) : RunFolder(options.out);
  const auto lock = folder.lock();
  const auto shared_lock = folder.lock_across_hosts();
  if (!shared_lock)
    console.warn(folder.path().string() + " cannot be locked, so start only one job in it");
  const std::string place = remote.url.empty() ? folder.path().string() : remote.url;
  if (!options.resume) {
    require_new(folder);
  } else if (const auto status =
                 check_resume(*workload, folder, *checkpoints_of(folder), console)) {
    site.on_folder(place);
    return *status;
  }
  site.on_folder(place);
  begin_in(folder, *workload, hosting, has_checkpoint);
  if (remote.upload) remote.upload();
  console.info(fmt::format("{} (workers: {}, shards: {}) into {}", describe_start(*workload),
                           job.cluster.workers, job.cluster.shards, place));

  Venue venue{std::move(workload), checkpoints_of(folder), {}, site.interruption};
  if (warm_start) warm_start->save(*venue.store);
  warm_start.reset();
  const auto monitor = std::make_shared<Monitor>(folder, job.folder);
  if (sockets)
    return run_in_processes(std::move(venue), folder, *sockets, options.timeline, site, *monitor);
  monitor->watch(site.coordinate ? std::vector{NodeName{}} : job.cluster.nodes(), getpid());
  const JobResult result =
      host_and_record(venue, folder, options.timeline, console, [&](const Venue& watched) {
        if (!site.coordinate)
          return options.mode == "simulate" ? run_simulated(watched) : run_in_threads(watched);
        Reception::Opening opening{watched.workload->identity, absolute(folder.path())};
        opening.has_inherited_catalogue = !hosting.inherited_catalogue.empty();
        opening.run_format = job.run_format;
        if (!remote.url.empty()) {
          opening.out = remote.url;
          opening.fallback_directory = absolute(folder.checkpoints());
        }
        return site.coordinate(watched, std::move(opening), monitor);
      });
  result.was_superseded ? monitor->abandon()
                        : report_on(folder, result.exit_status(), *monitor, console);
  return result.exit_status();
} catch (const ReadingWatch::Interrupted&) {
  return JobResult{.signal = site.interruption->signal}.exit_status();
}

int run_job(Job job, const RunOptions& given, const RunSite& site) try {
  RunOptions options = given;
  if (options.out.empty() && !job.results_place().empty())
    options.out = job.results_place() / fmt::format("{}-{:04x}", RunFolder::dated_name(job.name),
                                                    std::random_device()() % 0x10000);
  if (S3Path::is_one(options.out)) return run_on_s3(std::move(job), options, site);
  return run_in_folder(std::move(job), options, site, {});
} catch (const StoreUnavailable& error) {
  if (error.is_lasting()) throw InputError("{}", error.what());
  throw;
}

}  // namespace troupe
