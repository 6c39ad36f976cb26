#include "actors/hosts/simulator.h"

#include "actors/stage.h"
#include "runtime/simulation/disk.h"
#include "runtime/simulation/faults.h"

namespace troupe {
namespace {

class Simulator {
 public:
  Simulator(const Venue& venue, const NetworkOptions& options)
      : venue_(venue),
        job_(venue.workload->job),
        dice_(job_.scenario.seed),
        network_(*events_, dice_, job_, options),
        disk_(venue.store, dice_) {}

  Simulated run() {
    for (const NodeName name : job_.cluster.nodes()) start(name);
    for (const Fault& fault : faults_of(job_, dice_)) {
      events_->after(from_seconds(fault.at_seconds), [this, fault] { inject(fault); });
    }
    events_->after(kTick, [this] { tick(); });
    do {
      stage_.run_until_idle();
    } while ((!result_ || !lives_.empty()) && events_->run_next());

    JobResult result = result_.value();
    result.trace_hash = network_.trace_hash();
    return {result, network_.load(from_seconds(result.work.train_seconds))};
  }

  ~Simulator() {
    for (const NodeName name : job_.cluster.nodes()) end(name);
    stage_.run_until_idle();
    events_->clear();
  }

 private:
  /// One start of a node, until it ends or crashes.
  struct Life {
    std::shared_ptr<Host> host;
    std::shared_ptr<DiskView> disk;
    std::unique_ptr<NodeHandle> handle;
  };

  void start(NodeName name) {
    if (result_) return;
    const Address address =
        name.role == Role::coordinator
            ? "c"
            : fmt::format("{:.1}{}#{}", name.role_name(), name.index, ++starts_);
    const std::shared_ptr<Host> host = network_.add_host(name, address);
    const std::shared_ptr<DiskView> disk = disk_.view();
    Casting casting{Surroundings{venue_.workload, name, "c", events_, disk},
                    network_.endpoint(host)};
    casting.pace = [this, host](Effort effort, std::function<void()> deliver) {
      events_->after(duration_of(effort, job_, host->name, dice_),
                     [host, call = std::move(deliver)] { host->run(call); });
    };
    casting.on_exit = [this, host](const std::optional<Failure>& /*complaint*/) {
      if (host->is_up()) lives_.erase(host->name);
    };
    casting.observers = venue_.observers;
    casting.on_result = [this, host](const JobResult& result) {
      if (host->is_up()) result_ = result;
    };
    lives_[name] = {host, disk, stage_.start(std::move(casting))};
  }

  void end(NodeName name) {
    if (const auto life = lives_.extract(name)) life.mapped().host->shut_down();
  }

  void crash(NodeName name, Duration downtime) {
    if (!lives_.contains(name)) return;
    announce(name.text() + " crashes");
    lives_.at(name).disk->lose_power();
    end(name);
    events_->after(downtime, [this, name] { start(name); });
  }

  void inject(const Fault& fault) {
    const Duration length = from_seconds(fault.seconds);
    if (fault.kind == Fault::Kind::disk_full) return events_->after(length, disk_.fill());
    if (fault.kind == Fault::Kind::partition)
      return events_->after(length, network_.partition(fault.nodes));
    for (const NodeName name : fault.nodes) {
      if (!lives_.contains(name)) continue;
      const Life& life = lives_.at(name);
      if (fault.kind == Fault::Kind::crash) {
        crash(name, length);
      } else if (fault.kind == Fault::Kind::freeze) {
        events_->after(length, Host::freeze(life.host));
      } else {
        life.disk->fail_soon([this, name, length] {
          events_->after({}, [this, name, length] { crash(name, length); });
        });
      }
    }
  }

  void announce(const std::string& text) const {
    for (Observer* observer : venue_.observers)
      observer->on_notice({Notice::Level::info, "simulated: " + text, events_->now()});
  }

  void tick() {
    const int signal = venue_.interruption->signal;
    for (const auto& [name, life] : lives_) {
      if (life.host->is_frozen()) continue;
      life.handle->tick();
      if (signal != 0 && name.role == Role::coordinator)
        life.handle->interrupt(signal, venue_.interruption->is_urgent);
    }
    events_->after(kTick, [this] { tick(); });
  }

  const Venue& venue_;
  const Job& job_;
  Stage stage_{0};
  std::shared_ptr<EventQueue> events_ = std::make_shared<EventQueue>();
  Dice dice_;
  SimulatedNetwork network_;
  SimulatedDisk disk_;
  std::map<NodeName, Life> lives_;
  uint64_t starts_ = 0;
  std::optional<JobResult> result_;
};

}  // namespace

Simulated simulate(const Venue& venue, const NetworkOptions& options) {
  return Simulator(venue, options).run();
}

}  // namespace troupe
