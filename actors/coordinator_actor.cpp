#include "actors/node_actor.h"
#include "runtime/roles/coordinator.h"

namespace troupe {
namespace {

class CoordinatorActor final : public NodeActor {
 public:
  using NodeActor::NodeActor;

 private:
  caf::behavior start_node() override {
    const auto publish = [aggregator = hire(spawn_aggregator)](News&& news) {
      caf::anon_send(aggregator, Parcel<News>{std::make_shared<News>(std::move(news))});
    };
    auto node = std::make_unique<Coordinator>(casting().surroundings, std::move(casting().endpoint),
                                              hire_clerk(), publish);
    Coordinator* coordinator = node.get();
    return play(std::move(node),
                {
                    [this, coordinator](const Parcel<Evaluated>& evaluated) {
                      guard([&] { coordinator->on_evaluated(evaluated.open()); });
                    },
                    [this, coordinator](Interrupt interrupt) {
                      guard([&] { coordinator->interrupt(interrupt.signal, interrupt.is_urgent); });
                    },
                });
  }
};

}  // namespace

caf::actor spawn_coordinator(caf::actor_system& system, const SharedScript& script) {
  return system.spawn<CoordinatorActor>(script);
}

}  // namespace troupe
