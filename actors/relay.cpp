#include "actors/relay.h"

#include <absl/cleanup/cleanup.h>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/policy/work_sharing.hpp>
#include <caf/scheduler/coordinator.hpp>
#include <caf/scoped_execution_unit.hpp>
#include <utility>

namespace troupe {
namespace {

/// Each turn handles one message, so the actor that is next waits for no other.
constexpr size_t kMessagesInTurn = 1;
/// Others' messages may keep a chain going, and must not keep a device from its own.
constexpr int kMostTurns = 16;

struct Baton {
  bool is_wanted = false;  ///< Whether this thread will come back for `next`.
  caf::resumable* next = nullptr;
};

thread_local Baton baton;

/// CAF's work sharing, whose threads sleep when idle; its default, work stealing, polls.
struct RelayPolicy : caf::policy::work_sharing {
  template <class Coordinator>
  void central_enqueue(Coordinator* self, caf::resumable* job) {
    if (!baton.is_wanted || baton.next != nullptr) return enqueue(self, job);
    baton.next = job;
  }

  template <class Worker>
  void resume_job_later(Worker* self, caf::resumable* job) {
    central_enqueue(self->parent(), job);
  }

  template <class Worker>
  caf::resumable* dequeue(Worker* self) {
    baton.is_wanted = true;
    if (baton.next != nullptr) return std::exchange(baton.next, nullptr);
    return work_sharing::dequeue(self);
  }
};

}  // namespace

void use_relay_scheduler(caf::actor_system_config& config) {
  config.load<caf::scheduler::coordinator<RelayPolicy>>();
  config.set("scheduler.max-throughput", kMessagesInTurn);
}

void send_and_relay(caf::actor_system& system, const std::function<void()>& send,
                    const std::function<bool()>& has_time) {
  baton.is_wanted = true;
  const absl::Cleanup hand_over = [&] {
    if (caf::resumable* job = std::exchange(baton, {}).next) system.scheduler().enqueue(job);
  };
  send();
  caf::scoped_execution_unit unit(&system);
  for (int turn = 0; baton.next != nullptr && turn < kMostTurns && has_time(); ++turn) {
    caf::resumable* job = std::exchange(baton.next, nullptr);
    if (job->resume(&unit, kMessagesInTurn) == caf::resumable::resume_later) {
      system.scheduler().enqueue(job);
    } else {
      intrusive_ptr_release(job);
    }
  }
}

}  // namespace troupe
