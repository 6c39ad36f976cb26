#pragma once

#include "runtime/net/messages.h"
#include "runtime/roles/clerk.h"
#include "runtime/roles/workload.h"

namespace troupe {

/// Takes the turns of users' actors on one node, on a clerk of its own.
class ActorHost {
 public:
  using Done = std::function<void(const TurnTaken&)>;

  ActorHost(std::shared_ptr<const Workload> workload, NodeName node, Clerk clerk)
      : workload_(std::move(workload)), node_(node), clerk_(std::move(clerk)) {}

  /// A repeat of the last turn is answered as that was. One that comes during a turn is dropped.
  void offer(const Turn& turn, const Done& done);

 private:
  struct Seat {
    bool is_busy = false;
    std::optional<TurnTaken> last;
    std::shared_ptr<std::unique_ptr<Actor>> actor = std::make_shared<std::unique_ptr<Actor>>();
  };

  std::shared_ptr<const Workload> workload_;
  NodeName node_;
  Clerk clerk_;
  std::map<uint32_t, Seat> seats_;
};

}  // namespace troupe
