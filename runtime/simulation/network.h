#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <set>

#include "runtime/job/job.h"
#include "runtime/simulation/dice.h"
#include "runtime/simulation/event_queue.h"
#include "runtime/simulation/host.h"

namespace troupe {

struct NetworkOptions {
  /// How many bytes each byte of a frame stands for.
  double frame_scale = 1;
  /// Sees each packet as it is sent. What it returns is kept for as long as the packet waits.
  std::function<std::shared_ptr<void>(const Address& from, const Address& to, const Packet&)> watch;
};

/// The share of the time for which the busiest resource of each kind was in use.
struct Load {
  double worker_network = 0;
  double shard_network = 0;
  double shard_updates = 0;
};

/// Carries packets between hosts, with the scenario's delays and mishaps. Packets with frames queue
/// for each host's bandwidth; small ones slip through between them, as on separate connections.
class SimulatedNetwork {
 public:
  SimulatedNetwork(EventQueue& events, Dice& dice, const Job& job, NetworkOptions options);

  /// Takes over `address` from any host that had it.
  std::shared_ptr<Host> add_host(NodeName name, const Address& address);
  /// It must not outlive the network.
  std::unique_ptr<Endpoint> endpoint(const std::shared_ptr<Host>& host);
  void send(Host& from, const Address& to, Packet packet);

  /// Cuts `nodes` off from all others, and returns what heals that.
  std::function<void()> partition(const std::vector<NodeName>& nodes);

  std::string trace_hash() const;
  Load load(Duration over) const;

 private:
  struct Flight;

  void launch(std::shared_ptr<Flight> flight, Time departure);
  void arrive(std::shared_ptr<Flight> flight);
  void deliver(const std::shared_ptr<Flight>& flight);
  bool are_parted(NodeName a, NodeName b) const;

  EventQueue& events_;
  Dice& dice_;
  const Scenario& scenario_;
  NetworkOptions options_;
  Duration update_time_;
  std::deque<std::shared_ptr<Host>> all_hosts_;
  absl::flat_hash_map<Address, Host*> hosts_;
  std::multiset<std::set<NodeName>> partitions_;
  uint64_t trace_ = 0;
};

}  // namespace troupe
