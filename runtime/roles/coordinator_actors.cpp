// The coordinator's dealings with users' actors.

#include "runtime/roles/coordinator.h"

namespace troupe {

void Coordinator::direct_actors() {
  Round& round = *round_;
  for (Turn& turn : round.company.take_due_turns(generation_)) {
    const Address host = address_of(workload().job.actors[turn.name.actor].node);
    if (host.empty()) {
      actor_host().offer(turn, [this](const TurnTaken& taken) { hear_actor(taken); });
    } else {
      send(host, std::move(turn));
    }
  }
  const Steering& steering = round.company.steering();
  const uint64_t next = round.book.next_lease();
  if (steering.wants_stop && round.agenda.finish_at(next))
    notify(Notice::Level::info, "stopping early, as an actor has asked");
  if (steering.rate_factor != round.orders.cut.rate_factor) round.agenda.request_cut(next);
  if (round.company.wants_save && round.agenda.request_save(next)) round.company.wants_save = false;
}

/// Empty for the coordinator itself, which also stands in for a worker that is away.
Address Coordinator::address_of(NodeName node) const {
  if (node.role == Role::shard) return shards_.addresses()[node.index];
  Address newest;
  for (const auto& [id, worker] : workers_.entries()) {
    if (node.role == Role::worker && std::cmp_equal(worker.index, node.index))
      newest = worker.address;
  }
  return newest;
}

void Coordinator::hear_actor(const TurnTaken& taken) {
  if (!round_ || has_ended() || taken.name.generation != generation_) return;
  for (std::string& line : round_->company.settle(taken))
    notify(Notice::Level::info, std::move(line));
  advance();
}

}  // namespace troupe
