#include "runtime/roles/member.h"

namespace troupe {

Member::Member(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint)
    : ClusterNode(std::move(surroundings), std::move(endpoint)),
      heartbeat_(std::chrono::milliseconds(250)),
      coordinator_(timeout()) {}

void Member::fail(const std::exception& error) {
  if (failure_) return;
  failure_ = Failure::from(error);
  failure_->message = surroundings().name.text() + ": " + failure_->message;
  report();
}

void Member::report() {
  heartbeat_.renew();
  send(surroundings().coordinator, failure_ ? *failure_ : status());
}

void Member::on_message(Message message) {
  if (std::holds_alternative<End>(message.body)) return end();
  if (failure_) return;
  if (message.from == surroundings().coordinator) {
    coordinator_.renew();
    if (const auto* turn = std::get_if<Turn>(&message.body); turn != nullptr && has_actors())
      return actor_host().offer(
          *turn, [this](const TurnTaken& taken) { send(surroundings().coordinator, taken); });
    if (message.generation > generation_ && join(message.body)) generation_ = message.generation;
  }
  const bool is_current = message.generation == generation_;
  if (is_current && generation_ != 0) on_current(message.from, std::move(message.body));
}

void Member::on_tick() {
  if (coordinator_.runs_out()) {
    return end(Failure{fmt::format("{} has not heard from the coordinator for {} s",
                                   surroundings().name.text(), to_seconds(timeout()))});
  }
  if (heartbeat_.runs_out()) report();
  if (!failure_) on_working_tick();
}

}  // namespace troupe
