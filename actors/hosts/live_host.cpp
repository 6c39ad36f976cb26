#include "actors/hosts/live_host.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "runtime/net/local_transport.h"
#include "runtime/net/shared_memory.h"
#include "runtime/net/tcp_transport.h"
#include "runtime/net/zmq_transport.h"

namespace troupe {
namespace {

/// Where nodes leave word for the thread that hosts them.
class Desk {
 public:
  struct Word {
    std::optional<JobResult> result;
    std::optional<Failure> complaint;
  };

  void leave(const Word& word) {
    const std::lock_guard lock(mutex_);
    if (!word_.result) word_.result = word.result;
    if (!word_.complaint) word_.complaint = word.complaint;
    changed_.notify_one();
  }

  Word wait_a_tick() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kTick, [&] { return word_.result.has_value(); });
    return word_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Word word_;
};

/// A shard updates on a scheduler thread, so each needs one beyond those that pass messages.
size_t scheduler_threads(const std::vector<NodeName>& nodes) {
  const size_t shards = std::ranges::count(nodes, Role::shard, &NodeName::role);
  const size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  return std::min(shards, cores) + std::min({nodes.size() - shards, cores, size_t{4}});
}

using Open = std::function<std::unique_ptr<Endpoint>(NodeName)>;

/// The first of `nodes` gives the result.
JobResult host(const Venue& venue, const std::vector<NodeName>& nodes, const Address& coordinator,
               const Open& open, const std::function<bool(NodeHandle&)>& watch) {
  const bool has_coordinator = nodes[0].role == Role::coordinator;
  Desk desk;
  Stage stage(scheduler_threads(nodes));
  std::vector<std::unique_ptr<NodeHandle>> handles;
  for (const NodeName name : nodes) {
    Casting casting{Surroundings{venue.workload, name, coordinator, std::make_shared<SteadyClock>(),
                                 venue.store},
                    open(name)};
    casting.observers = venue.observers;
    casting.on_result = [&](const JobResult& result) { desk.leave({result}); };
    casting.on_exit = [&](const std::optional<Failure>& complaint) {
      desk.leave(has_coordinator ? Desk::Word{{}, complaint} : Desk::Word{JobResult{complaint}});
    };
    handles.push_back(stage.start(std::move(casting)));
  }

  for (;;) {
    const Desk::Word word = desk.wait_a_tick();
    if (word.result) return *word.result;
    if (watch && !watch(*handles[0])) return {};
    if (word.complaint) handles[0]->fail(*word.complaint);
    if (const int signal = venue.interruption->signal; signal != 0 && has_coordinator) {
      handles[0]->interrupt(signal, venue.interruption->is_urgent);
    }
    for (const auto& handle : handles) handle->tick();
  }
}

/// `place` is what the addresses of all nodes start with.
JobResult host_on_this_machine(
    const Venue& venue, const std::vector<NodeName>& nodes, const std::string& place,
    const std::function<std::unique_ptr<Endpoint>(const Address&)>& open_at) {
  const Address coordinator = place + "coordinator";
  const auto open = [&](NodeName name) {
    return open_at(name.role == Role::coordinator
                       ? coordinator
                       : fmt::format("{}{}{}-{:08x}", place, name.role_name(), name.index,
                                     std::random_device()()));
  };
  return host(venue, nodes, coordinator, open, nullptr);
}

}  // namespace

JobResult run_in_threads(const Venue& venue) {
  const ClusterSettings& cluster = venue.workload->job.cluster;
  LocalTransport transport(cluster.queue_bytes);
  return host_on_this_machine(venue, cluster.nodes(), "",
                              [&](const Address& address) { return transport.open(address); });
}

JobResult run_as_process(const Venue& venue, NodeName name,
                         const std::filesystem::path& socket_folder) {
  const size_t queue_bytes = venue.workload->job.cluster.queue_bytes;
  ZmqTransport transport({.inbox_bytes = queue_bytes});
  return host_on_this_machine(venue, {name}, fmt::format("ipc://{}/", socket_folder.string()),
                              [&](const Address& address) {
                                return with_shared_memory(transport.open(address), queue_bytes);
                              });
}

JobResult run_as_node(const Venue& venue, NodeName name, std::unique_ptr<Endpoint> endpoint,
                      const std::function<bool(NodeHandle&)>& watch) {
  return host(
      venue, {name}, kCoordinatorAddress, [&](NodeName) { return std::move(endpoint); }, watch);
}

}  // namespace troupe
