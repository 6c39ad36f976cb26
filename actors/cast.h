#pragma once

#include "actors/mail.h"

// Spawns each kind of actor.
namespace troupe {

/// What the actors of one node share.
struct Script {
  Casting casting;
  bool has_threads = true;  ///< Else devices and clerks share the scheduler's one thread.
};

using SharedScript = std::shared_ptr<Script>;

caf::actor spawn_coordinator(caf::actor_system& system, const SharedScript& script);
caf::actor spawn_shard(caf::actor_system& system, const SharedScript& script);
caf::actor spawn_worker(caf::actor_system& system, const SharedScript& script);

/// These serve `node`.
caf::actor spawn_aggregator(caf::actor_system& system, const SharedScript& script,
                            const caf::actor& node);
caf::actor spawn_device(caf::actor_system& system, const SharedScript& script,
                        const caf::actor& node);
caf::actor spawn_clerk(caf::actor_system& system, const SharedScript& script,
                       const caf::actor& node);

[[noreturn]] inline void throw_thread_error(const std::system_error& error) {
  throw RunError(
      "cannot create a thread: {}; use fewer cluster.shards or cluster.workers, or raise the "
      "limits on processes and address space",
      error.code().message());
}

/// For an actor whose handlers take long, which must not hold up a scheduler thread.
template <class Actor>
caf::actor spawn_on_own_thread(caf::actor_system& system, const SharedScript& script,
                               const caf::actor& node) {
  if (!script->has_threads) return system.spawn<Actor>(script, node);
  try {
    return system.spawn<Actor, caf::detached>(script, node);
  } catch (const std::system_error& error) {
    // CAF has already counted the actor and its thread, and would wait for both forever.
    system.registry().dec_running();
    system.dec_detached_threads();
    throw_thread_error(error);
  }
}

/// An actor that serves a node. It lets go of the node when it exits, since each holds the other.
class HelperActor : public TracedActor {
 public:
  HelperActor(caf::actor_config& config, SharedScript script, caf::actor node)
      : TracedActor(config), script_(std::move(script)), node_(std::move(node)) {}

  void on_exit() override { node_ = nullptr; }

 protected:
  template <class T>
  void answer(Effort effort, T content) {
    script_->casting.pace(
        effort, [node = node_, mail = parcel(std::move(content))] { caf::anon_send(node, mail); });
  }

  SharedScript script_;
  caf::actor node_;
};

}  // namespace troupe
