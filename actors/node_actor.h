#pragma once

#include "actors/cast.h"

namespace troupe {

/// Feeds a ClusterNode its packets and ticks, turns its exceptions into the job's failure, and
/// exits when it ends.
class NodeActor : public TracedActor {
 public:
  NodeActor(caf::actor_config& config, SharedScript script)
      : TracedActor(config), script_(std::move(script)) {}

  caf::behavior make_behavior() final;
  void on_exit() override;

 protected:
  /// Builds the role's node, and returns the result of `play`.
  virtual caf::behavior start_node() = 0;
  /// Starts `node`, and adds the handlers of all nodes to the role's own.
  caf::behavior play(std::unique_ptr<ClusterNode> node,
                     const caf::message_handler& own_handlers = {});

  /// Spawns an actor that lives as long as this one, and whose death fails the job.
  caf::actor hire(decltype(spawn_clerk) spawn_helper);
  Clerk hire_clerk();

  /// Every call to the node goes through this.
  template <class Call>
  void guard(const Call& call) {
    try {
      call();
    } catch (const std::exception& error) {
      fail(error);
    }
    if (node_->has_ended()) quit();
  }

  Casting& casting() { return script_->casting; }

 private:
  void fail(const std::exception& error);

  SharedScript script_;
  std::unique_ptr<ClusterNode> node_;
  std::vector<caf::actor> helpers_;
  std::optional<Failure> startup_failure_;
};

}  // namespace troupe
