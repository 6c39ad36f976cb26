#include "apps/hosting.h"

#include <sys/un.h>
#include <unistd.h>

#include "actors/hosts/child_process.h"
#include "actors/hosts/live_host.h"
#include "actors/hosts/supervisor.h"
#include "apps/commands.h"
#include "apps/process_setup.h"
#include "runtime/checkpoint/catalogue.h"
#include "runtime/core/checksum.h"
#include "runtime/report/details.h"
#include "runtime/report/pages/pages.h"
#include "runtime/report/recorder.h"
#include "runtime/report/timeline.h"
#include "runtime/store/local_store.h"
#include "runtime/training/assemble.h"

namespace troupe {
namespace {

/// A socket's name in its folder, with the slash before it and the zero after it.
constexpr size_t kSocketNameBytes = sizeof("/worker4095-01234567");

uint64_t hash_of(const Identity& identity) {
  uint64_t hash = 0;
  for (const auto& [name, value] : identity) hash = checksum(std::as_bytes(std::span(value)), hash);
  return hash;
}

/// For a job whose coordinator could not give a result.
JobResult failed_result(const Failure& failure, const Store& store, const Plan& plan) {
  JobResult result{failure};
  const auto ignore = [](const auto&) {};
  if (const auto newest = newest_sound_checkpoint(store, ignore, ignore)) {
    result.note_saved(newest->manifest, plan);
    result.series = newest->manifest.series;
  }
  return result;
}

}  // namespace

JobResult host_and_record(Venue venue, const RunFolder& folder, bool has_timeline, Console& console,
                          const std::function<JobResult(const Venue&)>& host) {
  std::optional<Timeline> timeline;
  Details details(folder.details_file());
  const Workload& workload = *venue.workload;
  Recorder recorder(workload.job, workload.plan, folder, workload.tallies_guesses,
                    console.warner());
  venue.observers = {&recorder, &console};
  if (workload.job.hit_rate) venue.observers.push_back(&details);
  if (has_timeline) venue.observers.push_back(&timeline.emplace(folder.timeline_file()));
  JobResult result = host(venue);
  // First, since a full disk may be both why the job failed and why the summary will.
  console.show_result(result);
  if (result.was_superseded) return result;
  recorder.finish();
  folder.write_summary(workload.job, workload.plan, result);
  return result;
}

void report_on(const RunFolder& folder, int exit_status, Monitor& monitor, Console& console) try {
  monitor.finish(exit_status);
  write_pages(RunRecord::read(folder), folder.path(), console.warner());
} catch (const InputError& error) {
  console.warn(fmt::format("there is no report: {}", error.what()));
}

std::unique_ptr<PrivateFolder> make_socket_folder() {
  auto folder = std::make_unique<PrivateFolder>();
  if (folder->path().native().size() + kSocketNameBytes > sizeof(sockaddr_un::sun_path)) {
    throw InputError("{} is too long a path for sockets; set TMPDIR to a shorter one",
                     folder->path().parent_path().string());
  }
  return folder;
}

int run_in_processes(Venue venue, const RunFolder& folder, const PrivateFolder& sockets,
                     bool has_timeline, const RunSite& site, Monitor& monitor) {
  Console& console = site.console;
  const Job job = venue.workload->job;
  const Plan plan = venue.workload->plan;
  std::vector<std::string> options{fmt::format("--out={}", absolute(folder.path()).string()),
                                   fmt::format("--sockets={}", sockets.path().string()),
                                   fmt::format("--identity={}", hash_of(venue.workload->identity)),
                                   fmt::format("--parent={}", getpid())};
  if (has_timeline) options.emplace_back("--timeline");
  // Each child loads the data for itself.
  venue.workload.reset();
  const auto command = [&](NodeName name) {
    std::vector<std::string> words{"child", name.role_name(), std::to_string(name.index)};
    words.append_range(options);
    ChildCommand child = site.child_command(words);
    // The resolved job has no passwords.
    for (size_t store = 0; store < job.stores.size(); ++store)
      child.variables.push_back(password_variable(store) + "=" + job.stores[store].access.secret);
    return child;
  };
  const auto watch = [&](const std::vector<LiveNode>& children) {
    for (const auto& [name, pid] : children) monitor.watch({name}, pid);
  };
  try {
    const int status = supervise(
        {folder, job.cluster.nodes(), command, console.warner(), watch, venue.interruption});
    report_on(folder, status, monitor, console);
    return status;
  } catch (const std::exception& error) {
    const Failure failure = Failure::from(error);
    folder.write_summary(job, plan, failed_result(failure, *venue.store, plan));
    report_on(folder, failure.exit_status(), monitor, console);
    throw;
  }
}

int child_command(const ChildOptions& options, const Extensions& extensions) {
  die_with_parent(options.parent);
  const auto interruption = set_up_process(Process::child);
  const RunFolder folder(options.out);
  Job job = folder.read_job(extensions);
  // Finding the GPUs takes time, and only workers use them here.
  if (options.name.role != Role::worker) job.train.devices = {DeviceChoice::cpu};
  const Venue venue{std::make_shared<Workload>(assemble(
                        job, {.shares_memory = false,
                              .clock = std::make_shared<SteadyClock>(),
                              .inherited_catalogue = if_present(folder.inherited_catalogue()),
                              .scratch = options.sockets})),
                    open_local_store(folder.checkpoints()),
                    {},
                    interruption};
  if (hash_of(venue.workload->identity) != options.identity) {
    throw InputError("the job's data, or {}, has changed since the job started",
                     folder.job_file().string());
  }
  const auto host = [&](const Venue& watched) {
    return run_as_process(watched, options.name, options.sockets);
  };
  if (options.name.role == Role::coordinator) {
    Console console;
    return host_and_record(venue, folder, options.timeline, console, host).exit_status();
  }
  if (const auto failure = host(venue).failure) throw RunError("{}", failure->message);
  return 0;
}

}  // namespace troupe
