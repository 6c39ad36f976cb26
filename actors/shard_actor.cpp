#include "actors/node_actor.h"
#include "runtime/roles/shard.h"

namespace troupe {
namespace {

class ShardActor final : public NodeActor {
 public:
  using NodeActor::NodeActor;

 private:
  caf::behavior start_node() override {
    return play(std::make_unique<Shard>(casting().surroundings, std::move(casting().endpoint),
                                        hire_clerk()));
  }
};

}  // namespace

caf::actor spawn_shard(caf::actor_system& system, const SharedScript& script) {
  return system.spawn<ShardActor>(script);
}

}  // namespace troupe
