#include <algorithm>

#include "actors/hosts/simulator.h"
#include "apps/commands.h"
#include "runtime/core/arithmetic.h"
#include "runtime/report/console.h"
#include "runtime/report/run_folder.h"
#include "runtime/report/sizing.h"
#include "runtime/simulation/stand_in.h"
#include "runtime/store/memory_store.h"
#include "runtime/training/assemble.h"

namespace troupe {
namespace {

/// The busiest resource, unless all of them idle for most of the time.
std::string bottleneck_of(const Simulated& run, double useful_share, const Job& job) {
  const auto [share, name] = std::max({std::pair{useful_share, std::string_view("worker compute")},
                                       {run.load.worker_network, "worker network"},
                                       {run.load.shard_network, "shard network"},
                                       {run.load.shard_updates, "shard updates"}});
  if (share >= 0.4) return fmt::format("{} ({:.0f}% busy)", name, 100 * share);
  return job.train.consistency == Consistency::async ? "round trips" : "round trips and barriers";
}

SizingRow measure(Job job, Workload workload, int steps) {
  job.train.max_batches = uint64_t{1} * steps * job.cluster.workers * job.train.push_every;
  job.train.epochs = ceil_div(job.train.max_batches, workload.plan.epoch_batches());
  workload.job = job;
  workload.plan = plan_of(job.train, workload.plan.size().epoch_samples);
  const StandIn stand_in = stand_in_for(workload);
  const Simulated run = simulate(
      {std::make_shared<Workload>(stand_in.workload), make_memory_store()}, {stand_in.frame_scale});
  if (run.result.failure) throw RunError("{}", run.result.failure->message);
  const WorkStats& work = run.result.work;
  const double useful_share = work.useful_share(job.cluster.workers);
  return {job.cluster.workers,
          job.cluster.shards,
          run.result.samples_per_second(),
          useful_share,
          work.staleness_at(0.5),
          work.staleness_at(0.99),
          bottleneck_of(run, useful_share, job)};
}

}  // namespace

int sweep_command(const SweepOptions& options, const Extensions& extensions) {
  std::vector<Job> jobs;
  for (const int shards : options.shards) {
    for (const int workers : options.workers) {
      std::vector<std::string> overrides = options.overrides;
      overrides.push_back(fmt::format("cluster.workers={}", workers));
      overrides.push_back(fmt::format("cluster.shards={}", shards));
      jobs.push_back(read_job(options.job_file, overrides, extensions));
    }
  }
  if (jobs.at(0).hit_rate) throw InputError("a sweep needs a job that trains");
  Console console;
  resolve_precision(jobs[0], {.observer = &console});
  for (Job& job : jobs) job.train.precision = jobs[0].train.precision;
  jobs[0].train.devices = {DeviceChoice::cpu};
  const Workload workload = assemble(jobs[0], {.has_arithmetic = false});
  const RunFolder folder =
      options.out.empty() ? RunFolder::fresh(jobs[0].name + "-sweep") : RunFolder(options.out);
  const auto lock = folder.lock();
  const auto table_file = folder.path() / "sweep.md";
  const auto plot_file = folder.path() / "sweep.svg";
  if (is_path_taken(table_file) || is_path_taken(plot_file)) {
    throw InputError("{} holds an earlier sweep; choose another --out", folder.path().string());
  }

  std::string table = sizing_table_head();
  fmt::print("{}", table);
  std::vector<SizingRow> rows;
  for (const Job& job : jobs) {
    const std::string row =
        sizing_table_row(rows.emplace_back(measure(job, workload, options.steps)));
    fmt::print("{}", row);
    table += row;
  }
  replace_file(table_file, table);
  replace_file(plot_file, sizing_plot(rows));
  fmt::print("\nThe table and its plot are in {}\n", folder.path().string());
  return 0;
}

}  // namespace troupe
