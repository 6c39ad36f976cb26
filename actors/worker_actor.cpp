#include "actors/node_actor.h"
#include "runtime/roles/worker.h"

namespace troupe {
namespace {

class WorkerActor final : public NodeActor {
 public:
  using NodeActor::NodeActor;

 private:
  caf::behavior start_node() override {
    const auto submit = [device = hire(spawn_device)](DeviceTask task) {
      caf::anon_send(device, parcel(std::move(task)));
    };
    auto node =
        std::make_unique<Worker>(casting().surroundings, std::move(casting().endpoint), submit);
    Worker* worker = node.get();
    return play(std::move(node), {[this, worker](const Parcel<DeviceAnswer>& mail) {
                  auto& answer = *mail.content;
                  guard([&] { worker->on_device_result(std::move(answer.result), answer.began); });
                }});
  }
};

}  // namespace

caf::actor spawn_worker(caf::actor_system& system, const SharedScript& script) {
  return system.spawn<WorkerActor>(script);
}

}  // namespace troupe
