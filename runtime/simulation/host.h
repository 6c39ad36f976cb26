#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/core/clock.h"
#include "runtime/job/node_name.h"
#include "runtime/net/endpoint.h"

namespace troupe {

/// Serves one thing at a time: a network card in one direction, or a shard's cores.
struct Resource {
  Time free_at{};
  Duration busy{};

  /// Returns when the work, which can start at `ready`, is done.
  Time occupy(Time ready, Duration length) {
    busy += length;
    return free_at = std::max(ready, free_at) + length;
  }
};

/// A simulated machine, for one life of one node. All that happens to the node passes through it.
class Host {
 public:
  Host(NodeName node, Address node_address) : name(node), address(std::move(node_address)) {}

  bool is_up() const { return is_up_; }
  bool is_frozen() const { return freezes_ > 0; }

  /// Calls `action` now; or when the host thaws; or never, if it is down by then.
  template <class Action>
  void run(Action action) {
    if (!is_up_) return;
    if (is_frozen()) return backlog_.push_back(std::move(action));
    action();
  }

  /// Returns what thaws it.
  static std::function<void()> freeze(const std::shared_ptr<Host>& host);
  void shut_down();

  NodeName name;
  Address address;
  Endpoint::Receiver receiver;
  Resource outbound;
  Resource inbound;
  Resource updating;

 private:
  bool is_up_ = true;
  int freezes_ = 0;
  std::vector<std::function<void()>> backlog_;
};

}  // namespace troupe
