#include "runtime/roles/cluster_node.h"

#include "runtime/net/codec.h"

namespace troupe {

ClusterNode::ClusterNode(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint)
    : surroundings_(std::move(surroundings)),
      link_(std::move(endpoint), workload().job.cluster.queue_bytes),
      peer_cleaning_(std::chrono::seconds(30)) {}

bool ClusterNode::has_actors() const {
  return std::ranges::any_of(workload().job.actors, [&](const ActorSettings& actor) {
    return actor.node == surroundings_.name || surroundings_.name.role == Role::coordinator;
  });
}

void ClusterNode::receive(Packet& packet) {
  if (std::optional<Message> message = decode(packet)) on_message(std::move(*message));
}

void ClusterNode::tick() {
  if (peer_cleaning_.runs_out()) {
    peer_cleaning_.renew();
    link_.drop_idle_peers();
  }
  on_tick();
}

}  // namespace troupe
