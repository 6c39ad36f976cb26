#include <fmt/format.h>

#include "apps/commands.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/report/console.h"
#include "runtime/report/run_folder.h"
#include "runtime/text/display.h"
#include "runtime/training/assemble.h"
#include "runtime/training/warm_start.h"

namespace troupe {
namespace {

/// Of many shards or workers, only the first few are shown.
constexpr int kMostNodes = 8;

void print_row(std::string_view name, std::string_view text, std::string_view number = "") {
  const std::string line = fmt::format("  {:<30}{:<18}{:>14}", printable(name), text, number);
  fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
}

void print_model(const Workload& workload) {
  if (!workload.outline.empty())
    fmt::print("\n{:<32}{:<18}{:>14}\n", "layers", "output", "parameters");
  for (const LayerOutline& layer : workload.outline)
    print_row(layer.kind, to_string(layer.output),
              layer.parameters > 0 ? count_text(layer.parameters) : "");
  if (const size_t count = workload.layout.trainable_count(); count > 0)
    print_row("in all", "", count_text(count));
  if (!workload.tables.empty()) fmt::print("\ntables\n");
  for (const Table& table : workload.tables) {
    const size_t numbers = table.width + state_count(workload.job.tables.rule, table.width);
    print_row(table.name, fmt::format("width {}, {} a row", table.width,
                                      size_text(Record::bytes_with(numbers))));
  }
}

void print_placement(const Workload& workload) {
  const ClusterSettings& cluster = workload.job.cluster;
  fmt::print("\nplacement\n");
  for (int shard = 0; shard < std::min(cluster.shards, kMostNodes); ++shard) {
    std::vector<std::string> parts;
    for (const Parameter& parameter : workload.layout.parameters()) {
      const size_t held = overlap(parameter.range(),
                                  workload.layout.range(parameter.segment, shard, cluster.shards))
                              .count;
      if (held == 0) continue;
      parts.push_back(printable(parameter.name));
      if (held < parameter.size())
        parts.back() += fmt::format(" ({:.0f}%)", 100.0 * held / parameter.size());
    }
    if (parts.size() > 8)
      parts = {fmt::format("{} tensors, from {} to {}", parts.size(), parts[0], parts.back())};
    if (!workload.tables.empty())
      parts.push_back(cluster.shards == 1 ? "all rows"
                                          : fmt::format("1/{} of the rows", cluster.shards));
    print_row(fmt::format("shard {}", shard),
              parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", ")));
  }
  for (int worker = 0; worker < std::min(cluster.workers, kMostNodes); ++worker)
    print_row(fmt::format("worker {}", worker), workload.make_device(worker)->info().description);
  if (cluster.shards > kMostNodes || cluster.workers > kMostNodes)
    print_row("in all", fmt::format("{} shards and {} workers", cluster.shards, cluster.workers));
}

void print_memory(const Workload& workload) {
  const ClusterSettings& cluster = workload.job.cluster;
  MemoryNeed need = memory_need(workload);
  need.worker += workload.step_bytes();
  fmt::print("\nmemory, about\n");
  print_row("each shard", size_text(need.shard) +
                              (workload.tables.empty()
                                   ? ""
                                   : ", and rows up to " + size_text(workload.table_budget_bytes)));
  print_row("each worker", size_text(need.worker));
  print_row("data, in each process",
            workload.data_bytes > 0 ? size_text(need.data) : "mapped from the disk");
  print_row("all in one process", size_text(need.of_model(cluster) + need.data));
}

}  // namespace

int validate_command(const RunOptions& options, const Extensions& extensions) {
  Console console;
  Job given = read_job(options.job_file, options.overrides, extensions);
  // The job may be meant for more machines than this one.
  Hosting hosting{
      .clock = std::make_shared<SteadyClock>(), .is_on_this_machine = false, .observer = &console};
  inherit_from_warm_start(given, hosting);
  const Workload workload = assemble(given, hosting);
  const Job& job = workload.job;
  require_trainable(job, false);
  if (!job.train.warm_start.empty()) WarmStart(workload, console);

  fmt::print("{} is a valid job", printable(job.name));
  if (!job.hit_rate) {
    const Plan& plan = workload.plan;
    fmt::print(": {} samples an epoch, {} batches in all", count_text(plan.size().epoch_samples),
               count_text(plan.batches_before(plan.leases())));
  }
  fmt::print("\n");
  print_model(workload);
  print_placement(workload);
  print_memory(workload);
  fmt::print("\nmetrics\n  {}\n", fmt::join(workload.metric_names, ", "));
  if (!job.checks.empty()) fmt::print("\nchecks\n");
  for (const Check& check : job.checks) fmt::print("  {}\n", printable(check.text()));
  return 0;
}

}  // namespace troupe
