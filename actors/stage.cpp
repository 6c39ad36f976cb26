#include "actors/stage.h"

#include <caf/actor_system_config.hpp>
#include <caf/scheduler/test_coordinator.hpp>

#include <condition_variable>
#include <thread>
#include <utility>

#include "actors/cast.h"
#include "actors/relay.h"

namespace troupe {
namespace {

struct Config : caf::actor_system_config {
  explicit Config(size_t threads) {
    if (threads > 0) {
      use_relay_scheduler(*this);
    } else {
      set("scheduler.policy", caf::atom("testing"));
    }
    set("scheduler.max-threads", std::max<size_t>(threads, 1));
  }
};

/// CAF aborts or hangs if it cannot create a thread while it starts, so that is tried first.
void require_threads(size_t count) try {
  std::vector<std::jthread> threads;
  while (threads.size() < count) {
    threads.emplace_back([](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait(lock, stop, [] { return false; });
    });
  }
} catch (const std::system_error& error) {
  throw_thread_error(error);
}

class ActorHandle final : public NodeHandle {
 public:
  explicit ActorHandle(caf::actor actor) : actor_(std::move(actor)) {}
  ~ActorHandle() override { caf::anon_send_exit(actor_, caf::exit_reason::user_shutdown); }

  void tick() override { caf::anon_send(actor_, Tick{}); }
  void fail(const Failure& failure) override {
    caf::anon_send(actor_, parcel<Sequel>([failure] {
                     if (failure.is_bad_input) throw InputError("{}", failure.message);
                     throw RunError("{}", failure.message);
                   }));
  }
  void interrupt(int signal, bool is_urgent) override {
    caf::anon_send(actor_, Interrupt{signal, is_urgent});
  }

 private:
  caf::actor actor_;
};

}  // namespace

struct Stage::System {
  explicit System(size_t threads) : config(threads), has_threads(threads > 0) {}

  Config config;
  bool has_threads;
  caf::actor_system actors{config};
};

Stage::Stage(size_t threads) {
  // For CAF's logger, clock and printer, and one to spare.
  constexpr size_t kServiceThreadCount = 4;
  if (threads > 0) require_threads(threads + kServiceThreadCount);
  system_ = std::make_unique<System>(threads);
}

Stage::~Stage() {
  system_->has_threads ? system_->actors.await_all_actors_done() : run_until_idle();
  note_taken(&system_->actors);
}

std::unique_ptr<NodeHandle> Stage::start(Casting casting) {
  constexpr std::array kSpawners{spawn_coordinator, spawn_shard, spawn_worker};
  const auto spawn = kSpawners.at(std::to_underlying(casting.surroundings.name.role));
  const auto script = std::make_shared<Script>(Script{std::move(casting), system_->has_threads});
  return std::make_unique<ActorHandle>(spawn(system_->actors, script));
}

void Stage::run_until_idle() {
  static_cast<caf::scheduler::test_coordinator&>(system_->actors.scheduler()).run();
}

std::string caf_version() {
  return fmt::format("{}.{}.{}", CAF_MAJOR_VERSION, CAF_MINOR_VERSION, CAF_PATCH_VERSION);
}

}  // namespace troupe
