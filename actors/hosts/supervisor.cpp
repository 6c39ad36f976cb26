#include "actors/hosts/supervisor.h"

#include <algorithm>
#include <csignal>
#include <ranges>
#include <thread>

#include "actors/hosts/child_process.h"
#include "runtime/roles/cluster_node.h"
#include "runtime/store/local_store.h"

namespace troupe {
namespace {

/// What a node may cost between two checkpoints. A crash will likely repeat; a kill comes from
/// outside, unless it is the kernel's for want of memory.
constexpr int kDeathBudget = 20;
constexpr int kCrashCost = 7;
constexpr Duration kLongestSuspension = std::chrono::seconds(3);

class Supervisor {
 public:
  explicit Supervisor(const Supervision& supervision)
      : plan_(supervision), children_(supervision.nodes.size()) {}
  ~Supervisor() {
    children_.clear();
    list_children();
  }

  int run() {
    start_missing();
    for (;;) {
      std::this_thread::sleep_for(kTick);
      if (plan_.interruption->is_urgent)
        throw RunError("interrupted again before the work was saved");
      // The signal waits for a coordinator that is still starting, which has it blocked.
      if (const int signal = pending_failure_ ? SIGTERM : plan_.interruption->signal.load())
        children_[0].process->send(signal);
      if (const auto& ending = children_[0].process->poll(); ending && ending->signal == 0) {
        if (pending_failure_) std::rethrow_exception(pending_failure_);
        if (!exists(plan_.folder.summary_file())) end_on_bad_input(plan_.nodes[0], *ending);
        return ending->exit_status;
      }
      for (size_t index = 0; index < children_.size(); ++index) look_after(index);
    }
  }

 private:
  struct Child {
    std::unique_ptr<ChildProcess> process;
    Patience suspension{kLongestSuspension};
    int cost = 0;
    std::vector<std::string> checkpoints_at_last_death;
  };

  void look_after(size_t index) {
    Child& child = children_[index];
    if (!child.process) return;
    const auto ending = child.process->poll();
    if (!ending) {
      if (!child.process->is_suspended()) child.suspension.renew();
      if (child.suspension.runs_out()) child.process->send(SIGKILL);
      return;
    }
    if (index == 0 && ending->signal == 0) return;
    child.process.reset();
    if (ending->signal == 0 && ending->exit_status == 0) return list_children();
    if (pending_failure_) return require_saving_possible(index);
    try {
      charge(child, plan_.nodes[index], *ending);
    } catch (const std::runtime_error& error) {
      pending_failure_ = std::current_exception();
      require_saving_possible(index);
      return plan_.warn(fmt::format("{}; interrupting the job to save a checkpoint", error.what()));
    }
    // This includes those that were told to end by a coordinator that then died.
    start_missing();
  }

  /// A job whose worker has failed permanently still saves a checkpoint. That takes all shards,
  /// and a worker to finish the outstanding leases.
  void require_saving_possible(size_t dead_index) const {
    const auto is_live_worker = [&](size_t index) {
      return plan_.nodes[index].role == Role::worker && children_[index].process;
    };
    if (plan_.nodes[dead_index].role != Role::worker ||
        std::ranges::none_of(std::views::iota(0UZ, children_.size()), is_live_worker))
      std::rethrow_exception(pending_failure_);
    list_children();
  }

  /// Bad input would only stop the next child too.
  static void end_on_bad_input(NodeName name, const ChildProcess::Ending& ending) {
    if (ending.exit_status == Failure::kBadInputStatus)
      throw InputError("{} cannot start, for the reason that it printed", name.text());
  }

  void charge(Child& child, NodeName name, const ChildProcess::Ending& ending) const {
    end_on_bad_input(name, ending);
    const auto checkpoints = list_checkpoints(*open_local_store(plan_.folder.checkpoints()));
    if (std::exchange(child.checkpoints_at_last_death, checkpoints) != checkpoints) child.cost = 0;
    child.cost += ending.signal == SIGKILL ? 1 : kCrashCost;
    if (child.cost >= kDeathBudget) {
      throw RunError("{} keeps dying; the last time, it {}{}", name.text(), ending.text(),
                     ending.signal == SIGKILL ? ", as happens when memory runs out" : "");
    }
    plan_.warn(fmt::format("{} {}; starting it again", name.text(), ending.text()));
  }

  void start_missing() {
    for (size_t index = 0; index < children_.size(); ++index) {
      Child& child = children_[index];
      if (child.process) continue;
      child.process = std::make_unique<ChildProcess>(plan_.command(plan_.nodes[index]));
      child.suspension.renew();
    }
    list_children();
  }

  void list_children() const {
    std::vector<LiveNode> live;
    for (size_t index = 0; index < children_.size(); ++index) {
      if (children_[index].process)
        live.push_back({plan_.nodes[index], children_[index].process->pid()});
    }
    plan_.folder.write_nodes(live);
    plan_.on_children_changed(live);
  }

  const Supervision& plan_;
  std::vector<Child> children_;
  std::exception_ptr pending_failure_;  ///< Ends the job once the coordinator has saved.
};

}  // namespace

int supervise(const Supervision& supervision) { return Supervisor(supervision).run(); }

}  // namespace troupe
