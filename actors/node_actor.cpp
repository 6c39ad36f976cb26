#include "actors/node_actor.h"

namespace troupe {

caf::behavior NodeActor::make_behavior() try {
  return start_node();
} catch (const std::exception& error) {
  startup_failure_ = Failure::from(error);
  quit();
  return {};
}

caf::behavior NodeActor::play(std::unique_ptr<ClusterNode> node,
                              const caf::message_handler& own_handlers) {
  node_ = std::move(node);
  if (node_->has_actors()) node_->host_actors(hire_clerk());
  set_down_handler([this](const caf::down_msg& down) {
    guard([&] { throw RunError("an actor died: {}", system().render(down.reason)); });
  });
  node_->endpoint().listen([self = caf::actor(this)](std::shared_ptr<Packet> packet) {
    caf::anon_send(self, Parcel<Packet>{std::move(packet)});
  });
  guard([&] { node_->start(); });

  const caf::message_handler shared_handlers{
      [this](const Parcel<Packet>& packet) { guard([&] { node_->receive(*packet.content); }); },
      [this](Tick) { guard([&] { node_->tick(); }); },
      [this](const Parcel<Sequel>& sequel) { guard(sequel.open()); },
  };
  return shared_handlers.or_else(own_handlers);
}

caf::actor NodeActor::hire(decltype(spawn_clerk) spawn_helper) {
  const caf::actor& helper = helpers_.emplace_back(spawn_helper(system(), script_, this));
  monitor(helper);
  return helper;
}

Clerk NodeActor::hire_clerk() {
  return Clerk([clerk = hire(spawn_clerk)](Errand errand) {
    caf::anon_send(clerk, parcel(std::move(errand)));
  });
}

void NodeActor::fail(const std::exception& error) {
  try {
    node_->fail(error);
  } catch (const std::exception&) {
    // It cannot even tell the others, as when the process may open no more files.
    node_->end(Failure::from(error));
  }
}

void NodeActor::on_exit() {
  std::optional<Failure> complaint = node_ && node_->has_ended()
                                         ? node_->complaint()
                                         : Failure{casting().surroundings.name.text() + " died"};
  if (startup_failure_) complaint = startup_failure_;
  // The aggregator, which gives the result, may be what could not start.
  if (startup_failure_ && casting().surroundings.name.role == Role::coordinator)
    casting().on_result({startup_failure_});
  node_.reset();
  // This comes after whatever they were sent before, so they finish that first.
  for (const caf::actor& helper : std::exchange(helpers_, {})) {
    caf::anon_send_exit(helper, caf::exit_reason::user_shutdown);
  }
  casting().on_exit(complaint);
}

}  // namespace troupe
