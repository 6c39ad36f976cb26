#pragma once

#include "runtime/roles/cluster_node.h"

namespace troupe {

/// What shards and workers share: they report to the coordinator with each heartbeat, and end when
/// it says so or falls silent.
class Member : public ClusterNode {
 public:
  Member(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint);

  /// From now on the member only repeats this to the coordinator, until it is told to end.
  void fail(const std::exception& error) final;

 protected:
  /// The coordinator has begun a later generation. `orders` are its first, and are passed on to
  /// `on_current` too. Returns false if they are not enough to join it.
  virtual bool join(const Body& orders) = 0;
  /// A message of the member's own generation.
  virtual void on_current(const Address& from, Body body) = 0;
  virtual void on_working_tick() {}
  virtual Body status() = 0;

  void report();
  uint32_t index() const { return surroundings().name.index; }

 private:
  void on_message(Message message) final;
  void on_tick() final;

  Patience heartbeat_;
  Patience coordinator_;
  std::optional<Failure> failure_;
};

}  // namespace troupe
