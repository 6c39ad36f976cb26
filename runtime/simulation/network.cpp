#include "runtime/simulation/network.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/core/checksum.h"

namespace troupe {
namespace {

/// A packet that is out of order is held for up to this many steps, so that others overtake it.
constexpr double kLongestDetourSteps = 20;

class SimulatedEndpoint final : public Endpoint {
 public:
  SimulatedEndpoint(SimulatedNetwork& network, std::shared_ptr<Host> host)
      : network_(network), host_(std::move(host)) {}
  ~SimulatedEndpoint() override { host_->receiver = nullptr; }

  const Address& address() const override { return host_->address; }
  void listen(Receiver receiver) override { host_->receiver = std::move(receiver); }
  void send(const Address& to, Packet packet) override {
    network_.send(*host_, to, std::move(packet));
  }
  void disconnect(const Address& /*peer*/) override {}

 private:
  SimulatedNetwork& network_;
  std::shared_ptr<Host> host_;
};

}  // namespace

struct SimulatedNetwork::Flight {
  Packet packet;
  NodeName from;
  Host* to;
  Duration wire_time;
  std::shared_ptr<void> watch;
};

SimulatedNetwork::SimulatedNetwork(EventQueue& events, Dice& dice, const Job& job,
                                   NetworkOptions options)
    : events_(events),
      dice_(dice),
      scenario_(job.scenario),
      options_(std::move(options)),
      update_time_(from_seconds(scenario_.update_ms / 1000 / job.cluster.shards)) {}

std::shared_ptr<Host> SimulatedNetwork::add_host(NodeName name, const Address& address) {
  hosts_[address] = all_hosts_.emplace_back(std::make_shared<Host>(name, address)).get();
  return all_hosts_.back();
}

std::unique_ptr<Endpoint> SimulatedNetwork::endpoint(const std::shared_ptr<Host>& host) {
  return std::make_unique<SimulatedEndpoint>(*this, host);
}

void SimulatedNetwork::send(Host& from, const Address& to, Packet packet) {
  const auto target = hosts_.find(to);
  if (target == hosts_.end() || !from.is_up()) return;
  double frame_bytes = 0;
  for (const Buffer& frame : packet.frames) frame_bytes += frame.size() * options_.frame_scale;
  // A gigabit a second is a bit a nanosecond.
  const Duration wire_time(static_cast<int64_t>(8 * frame_bytes / scenario_.bandwidth_gbps));
  const Time departure =
      packet.frames.empty() ? events_.now() : from.outbound.occupy(events_.now(), wire_time);
  if (dice_.chance(scenario_.duplication)) {
    launch(std::make_shared<Flight>(
               Flight{Packet{packet.header, packet.frames}, from.name, target->second, wire_time}),
           departure);
  }
  auto watch = options_.watch ? options_.watch(from.address, to, packet) : nullptr;
  launch(std::make_shared<Flight>(
             Flight{std::move(packet), from.name, target->second, wire_time, std::move(watch)}),
         departure);
}

void SimulatedNetwork::launch(std::shared_ptr<Flight> flight, Time departure) {
  double delay_ms = scenario_.latency_ms;
  if (dice_.chance(scenario_.reordering))
    delay_ms += dice_.unit() * kLongestDetourSteps * scenario_.step_ms;
  events_.after(departure - events_.now() + from_seconds(delay_ms / 1000),
                [this, held = std::move(flight)]() mutable { arrive(std::move(held)); });
}

void SimulatedNetwork::arrive(std::shared_ptr<Flight> flight) {
  Host& to = *flight->to;
  if (are_parted(flight->from, to.name) || dice_.chance(scenario_.loss)) return;
  if (flight->packet.frames.empty()) return deliver(flight);
  // Its first byte came a wire time ago, so it is held up only if others came in meanwhile.
  Time done = to.inbound.occupy(events_.now() - flight->wire_time, flight->wire_time);
  if (to.name.role == Role::shard) done = to.updating.occupy(done, update_time_);
  if (done == events_.now()) return deliver(flight);
  events_.after(done - events_.now(), [this, held = std::move(flight)] { deliver(held); });
}

void SimulatedNetwork::deliver(const std::shared_ptr<Flight>& flight) {
  flight->to->run([this, flight] {
    const Host& to = *flight->to;
    const std::array<uint64_t, 3> facts{
        trace_, static_cast<uint64_t>(events_.now().count()),
        to.name.index * kRoleNames.size() + std::to_underlying(to.name.role)};
    trace_ = checksum(std::as_bytes(std::span(flight->packet.header)),
                      checksum(std::as_bytes(std::span(facts))));
    if (to.receiver) to.receiver(std::shared_ptr<Packet>(flight, &flight->packet));
  });
}

std::function<void()> SimulatedNetwork::partition(const std::vector<NodeName>& nodes) {
  return
      [this, entry = partitions_.emplace(nodes.begin(), nodes.end())] { partitions_.erase(entry); };
}

bool SimulatedNetwork::are_parted(NodeName a, NodeName b) const {
  return std::ranges::any_of(
      partitions_, [&](const auto& side) { return side.contains(a) != side.contains(b); });
}

std::string SimulatedNetwork::trace_hash() const { return fmt::format("{:016x}", trace_); }

Load SimulatedNetwork::load(Duration over) const {
  Load load;
  const auto raise = [&](double& peak, const Resource& resource) {
    peak =
        std::clamp(to_seconds(resource.busy) / to_seconds(std::max(over, Duration(1))), peak, 1.0);
  };
  for (const std::shared_ptr<Host>& host : all_hosts_) {
    double& network = host->name.role == Role::shard ? load.shard_network : load.worker_network;
    raise(network, host->inbound);
    raise(network, host->outbound);
    raise(load.shard_updates, host->updating);
  }
  return load;
}

}  // namespace troupe
