#include "actors/cast.h"
#include "actors/relay.h"

namespace troupe {
namespace {

/// Owns one CPU thread team or GPU stream, and the graphs compiled for it.
class DeviceActor final : public HelperActor {
 public:
  using HelperActor::HelperActor;

  caf::behavior make_behavior() override {
    return {[this](const Parcel<DeviceTask>& task) {
      try {
        const Time began = script_->casting.surroundings.clock->now();
        DeviceResult result = perform(task.open());
        const Effort effort = effort_of(result);
        send_and_relay(
            system(), [&] { answer(effort, DeviceAnswer{std::move(result), began}); },
            [&] { return has_time(); });
      } catch (...) {
        answer({}, rethrow_on_node());
      }
    }};
  }

  void on_exit() override {
    device_.reset();
    HelperActor::on_exit();
  }

 private:
  /// Without a spare core, another thread could do no more than interrupt a device.
  bool has_time() {
    return script_->casting.surroundings.workload->fills_cores || mailbox().empty();
  }

  DeviceResult perform(const DeviceTask& task) {
    if (task.kind == DeviceTask::Kind::read) return device_->read(task);
    if (task.kind == DeviceTask::Kind::compute) {
      const auto widen = [](auto result) { return DeviceResult(std::move(result)); };
      return task.is_evaluation ? std::visit(widen, device_->score(task))
                                : std::visit(widen, device_->train(task));
    }
    const Surroundings& surroundings = script_->casting.surroundings;
    device_ = surroundings.workload->make_device(surroundings.name.index);
    return device_->info();
  }

  static Effort effort_of(const DeviceResult& result) {
    if (const auto* trained = std::get_if<Trained>(&result))
      return {.trained_samples = trained->gradient.samples};
    if (const auto* tally = std::get_if<Tally>(&result)) return {.scored_samples = tally->samples};
    return {.is_reading = std::holds_alternative<RowRequest>(result)};
  }

  std::unique_ptr<Device> device_;
};

}  // namespace

caf::actor spawn_device(caf::actor_system& system, const SharedScript& script,
                        const caf::actor& node) {
  return spawn_on_own_thread<DeviceActor>(system, script, node);
}

}  // namespace troupe
