#include <csignal>
#include <future>

#include "apps/node_site.h"
#include "apps/process_setup.h"
#include "runtime/cluster/launcher.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/core/environment.h"
#include "runtime/report/run_folder.h"
#include "runtime/training/device_pool.h"

namespace troupe {
namespace {

/// CURVE runs on these, and one keeps up with about 0.5 GB a second.
constexpr int kMostIoThreads = 8;

std::optional<HostPort> address_in(const std::string& text, const char* option) {
  if (text.empty()) return {};
  HostPort address = HostPort::parse(text, option);
  if (address.host.empty()) address.host = "*";
  return address;
}

Placement placement_for(const NodeOptions& options, const Job& job) {
  if (options.role) {
    if (options.role == Role::shard && options.index >= job.cluster.shards)
      throw InputError("--index is {}, but the job has {} shards, counted from 0", options.index,
                       job.cluster.shards);
    return {.nodes = {{*options.role, options.index}}};
  }
  if (auto placement = find_placement(job.cluster, variable)) return *placement;
  throw InputError(
      "give --role, or start this with srun, mpirun, TF_CONFIG or a Kubernetes Indexed Job");
}

}  // namespace

std::optional<Key> key_for(const SecurityOptions& options) {
  if (!options.key_file.empty()) return Key::read(options.key_file);
  if (options.is_insecure) return {};
  throw InputError(
      "give --key with a file from troupe keygen, or --insecure to let anyone on the network read "
      "and change the job");
}

std::shared_ptr<Store> NodeSite::checkpoints_in(const std::string& out) const {
  return open_store(job, RunFolder(out).checkpoints());
}

std::optional<std::string> read_note(const Store& store, const std::string& name) try {
  std::string text(std::min<size_t>(store.size(name), 1024), '\0');
  store.read(name, 0, std::as_writable_bytes(std::span(text)));
  return text;
} catch (const std::system_error& error) {
  if (const auto* outage = dynamic_cast<const StoreUnavailable*>(&error);
      outage != nullptr && outage->is_lasting())
    throw;
  return {};
}

int node_command(const NodeOptions& given, const Extensions& extensions) {
  const auto interruption = set_up_process(Process::node);
  NodeOptions options = given;
  const std::optional<Key> key = key_for(options.security);
  Job job = read_job(options.run.job_file, options.run.overrides, extensions);
  const Placement placement = placement_for(options, job);
  if (placement.nodes.empty()) {
    Console().info("Troupe's workers evaluate, so an evaluator has nothing to do");
    return 0;
  }
  if (!placement.launcher.empty()) {
    options.run.overrides.push_back(fmt::format("cluster.workers={}", placement.workers));
    options.run.overrides.push_back(fmt::format("cluster.shards={}", placement.shards));
    job = read_job(options.run.job_file, options.run.overrides, extensions);
  }
  if (options.run.out.empty() && !job.results_place().empty())
    options.run.out = job.results_place() / RunFolder::plain_name(job.name);

  const TcpTransport transport(key, std::min(usable_cores(), kMostIoThreads));
  NodeSite site{job,
                options,
                transport,
                interruption,
                address_in(options.coordinator, "--coordinator"),
                address_in(options.bind, "--bind"),
                address_in(options.advertise, "--advertise")};
  if (!site.coordinator) site.coordinator = placement.coordinator;
  if (site.coordinator && site.coordinator->port == 0) site.coordinator->port = kUsualPort;
  if (!site.coordinator && options.run.out.empty())
    throw InputError("give --coordinator HOST:PORT, or an --out that all nodes share");
  if (site.advertised && site.advertised->host == "*") throw InputError("--advertise needs a host");
  if (placement.nodes[0].role != Role::coordinator) {
    if (!site.advertised) site.advertised = placement.own;
    return run_member(site, placement.nodes[0]);
  }

  NodeSite beside = site;
  beside.bind.reset();
  beside.advertised.reset();
  const auto abandoned = std::make_shared<Interruption>();
  beside.interruption = abandoned;
  std::vector<std::future<int>> members;
  for (const NodeName name : std::span(placement.nodes).subspan(1))
    members.push_back(std::async(std::launch::async, run_member, std::cref(beside), name));
  // They end with the job. If the coordinator could not even start, they must be told.
  const std::shared_ptr<void> tell_members(nullptr, [&](void*) { abandoned->signal = SIGTERM; });
  return run_coordinator(site);
}

}  // namespace troupe
