#include "runtime/roles/worker.h"

#include <algorithm>

namespace troupe {
namespace {

Values share_of(const Values& whole, const Layout& layout, int shard, int shards) {
  Values share{whole.wire};
  for (const Segment segment : kSegments) {
    const Range range = layout.range(segment, shard, shards);
    if (range.count > 0)
      share.segments[segment] = whole[segment].slice(range.first, range.count).buffer;
  }
  return share;
}

}  // namespace

Worker::Worker(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint, Submit submit)
    : Member(std::move(surroundings), std::move(endpoint)), submit_(std::move(submit)) {}

void Worker::start() {
  submit_({DeviceTask::Kind::prepare});
  report();
}

Body Worker::status() {
  WorkerStatus status{
      index(), ++status_sequence_, device_ ? device_->description : "", {}, log_.take_closed()};
  for (const Task& task : tasks_) {
    if (task.stage == Stage::done) status.outcomes.push_back(task.outcome);
  }
  return status;
}

bool Worker::join(const Body& orders) {
  const auto* worker_orders = std::get_if<WorkerOrders>(&orders);
  if (worker_orders == nullptr ||
      std::ssize(worker_orders->shards) != workload().job.cluster.shards)
    return false;
  shards_ = worker_orders->shards;
  orders_sequence_ = 0;
  tasks_.clear();
  latest_ = pinned_ = nullptr;
  push_.reset();
  pull_.reset();
  return true;
}

void Worker::on_current(const Address& /*from*/, Body body) {
  if (auto* reply = std::get_if<Reply>(&body)) return take(*reply);
  if (const auto* orders = std::get_if<WorkerOrders>(&body)) follow(*orders);
}

void Worker::on_working_tick() {
  const Duration usual = round_trip_.value_or(std::chrono::milliseconds(250));
  if (push_) push_->repeat_if_late(now(), usual);
  if (pull_) pull_->repeat_if_late(now(), usual);
  for (Task& task : tasks_) {
    if (!task.fetch) continue;
    task.fetch->repeat_if_late(now(), usual);
    if (!task.fetch_deadline || !task.fetch_deadline->runs_out()) continue;
    task.fetch.reset();
    task.stage = Stage::overdue;
  }
  if (first_in(Stage::overdue) != nullptr) advance();
}

/// A lease that the orders no longer list is over, perhaps thanks to another worker.
void Worker::follow(const WorkerOrders& orders) {
  if (orders.sequence <= orders_sequence_) return;
  orders_sequence_ = orders.sequence;
  const Stage first_stage = workload().tables.empty() ? Stage::queued : Stage::unread;
  std::vector<Task> tasks;
  tasks.reserve(orders.leases.size());
  for (const Lease& lease : orders.leases) {
    const auto known = std::ranges::find(tasks_, lease.ticket,
                                         [](const Task& task) { return task.lease().ticket; });
    tasks.push_back(known != tasks_.end() ? std::move(*known) : Task{Outcome{lease}, first_stage});
  }
  tasks_ = std::move(tasks);
  if (first_in(Stage::pushing) == nullptr) push_.reset();
  if (!std::ranges::contains(orders.leases, pulled_for_.ticket, &Lease::ticket)) pull_.reset();
  advance();
}

void Worker::take(Reply& reply) {
  if (push_ && push_->take(reply)) {
    round_trip_.add(now() - push_->answered_try());
    if (!workload().is_sync()) latest_ = push_->take_shares();
    Task& task = *first_in(Stage::pushing);
    task.outcome.was_refused = push_->was_refused();
    task.outcome.staleness = push_->staleness();
    push_.reset();
    finish(task);
  } else if (pull_ && pull_->take(reply)) {
    round_trip_.add(now() - pull_->answered_try());
    (pulled_for_.is_evaluation ? pinned_ : latest_) = pull_->take_shares();
    pull_.reset();
    advance();
  } else {
    for (Task& task : tasks_) {
      if (!task.fetch || !task.fetch->take(reply)) continue;
      round_trip_.add(now() - task.fetch->answered_try());
      task.rows = std::exchange(task.fetch, std::nullopt)->take_shares();
      task.stage = Stage::queued;
      return advance();
    }
  }
}

void Worker::on_device_result(DeviceResult result, Time began) {
  if (auto* info = std::get_if<DeviceInfo>(&result)) {
    device_ = std::move(*info);
    return report();
  }
  log_.enter(*std::exchange(device_phase_, std::nullopt), began);
  auto* trained = std::get_if<Trained>(&result);
  if (trained != nullptr) log_.enter(Phase::compute, began + trained->reading);
  Task* task = first_in(Stage::computing);
  if (task == nullptr) task = first_in(Stage::reading);
  if (task == nullptr) return advance();
  task->outcome.compute += now() - began;
  if (auto* tally = std::get_if<Tally>(&result)) {
    task->outcome.tally = std::move(*tally);
    return finish(*task);
  }
  if (trained == nullptr) {
    fetch(*task, std::get<RowRequest>(std::move(result)));
  } else {
    task->outcome.tally = {.samples = trained->gradient.samples, .loss_sum = trained->loss_sum};
    task->trained = std::move(*trained);
    task->stage = Stage::computed;
  }
  advance();
}

/// The device gets its next task first, since it is what everything waits for.
void Worker::finish(Task& task) {
  task.stage = Stage::done;
  advance();
  report();
}

void Worker::advance() {
  if (!device_) return;
  if (Task* computed = first_in(Stage::computed); computed != nullptr && !push_) push(*computed);
  if (Task* overdue = first_in(Stage::overdue); overdue != nullptr && !device_phase_)
    compute(*overdue);
  if (should_read()) read(*first_in(Stage::unread));
  const bool may_run_ahead = workload().runs_ahead();
  if (Task* next = first_in(Stage::queued)) {
    const Lease& lease = next->lease();
    const bool is_free = !device_phase_ && first_in(Stage::computed) == nullptr &&
                         (!push_ || may_run_ahead || lease.is_evaluation);
    const bool names_its_version = lease.is_evaluation || workload().is_sync();
    if (has_parameters_for(lease)) {
      if (is_free) compute(*next);
    } else if (names_its_version || (is_free && !push_)) {
      pull(lease);
    }
  }
  // Parameters that wait for work go stale.
  const bool is_training = push_ || first_in(Stage::computing) != nullptr;
  const bool is_about_to_train =
      first_in(Stage::reading) != nullptr || first_in(Stage::fetching) != nullptr;
  if (!workload().is_sync() && !(is_training && may_run_ahead) && !is_about_to_train)
    latest_ = nullptr;
  if (!device_phase_) log_.enter(phase(), now());
}

/// The device reads one lease more than it is about to compute, whose rows arrive meanwhile.
bool Worker::should_read() const {
  const auto count = [&](Stage stage) { return std::ranges::count(tasks_, stage, &Task::stage); };
  return !device_phase_ && count(Stage::unread) > 0 &&
         count(Stage::fetching) + count(Stage::queued) < 2;
}

bool Worker::has_parameters_for(const Lease& lease) const {
  const Shares& shares = lease.is_evaluation ? pinned_ : latest_;
  const bool is_exact = lease.is_evaluation || workload().is_sync();
  return shares && std::ranges::all_of(*shares, [&](const Share& share) {
           return is_exact ? share.version == lease.version : share.low_water >= lease.version;
         });
}

Pull Worker::pull_for(const Lease& lease) const {
  Pull::Wanted wanted = workload().is_sync() ? Pull::Wanted::step : Pull::Wanted::latest;
  if (lease.is_evaluation) wanted = Pull::Wanted::pinned;
  return {.wire = device_->wire, .wanted = wanted, .version = lease.version};
}

void Worker::pull(const Lease& lease) {
  if (pull_ && pulled_for_.ticket == lease.ticket) return;
  pulled_for_ = lease;
  const auto ask = [this](size_t shard, uint64_t request) {
    Pull pull = pull_for(pulled_for_);
    pull.request = request;
    send(shards_[shard], std::move(pull));
  };
  pull_.emplace(++exchanges_, shards_.size(), ask, now());
}

void Worker::read(Task& task) {
  task.stage = Stage::reading;
  log_.enter(phase(), now());
  device_phase_ = Phase::read;
  submit_({DeviceTask::Kind::read, task.lease().is_evaluation, task.lease().index});
}

void Worker::fetch(Task& task, RowRequest request) {
  task.stage = request.keys.empty() ? Stage::queued : Stage::fetching;
  task.memo = std::move(request.memo);
  if (request.keys.empty()) return;
  task.fetch_deadline.reset();
  // The tick that comes next may be only a moment away.
  if (request.deadline) task.fetch_deadline.emplace(*request.deadline + kTick);
  auto ask = [this, lease = task.lease(), keys = std::move(request.keys)](size_t shard,
                                                                          uint64_t number) {
    Pull pull = pull_for(lease);
    pull.request = number;
    pull.keys = keys[shard];
    send(shards_[shard], std::move(pull));
  };
  task.fetch.emplace(++exchanges_, shards_.size(), std::move(ask), now());
}

void Worker::compute(Task& task) {
  const bool is_evaluation = task.lease().is_evaluation;
  const Shares shares =
      task.stage == Stage::overdue ? nullptr : (is_evaluation ? pinned_ : latest_);
  task.stage = Stage::computing;
  task.read_versions.resize(shards_.size(), UINT64_MAX);
  for (const Shares& read : {shares, task.rows}) {
    for (size_t shard = 0; read && shard < read->size(); ++shard)
      task.read_versions[shard] = std::min(task.read_versions[shard], (*read)[shard].version);
  }
  log_.enter(phase(), now());
  device_phase_ = is_evaluation ? Phase::evaluate : Phase::read;
  submit_({DeviceTask::Kind::compute, is_evaluation, task.lease().index, shares,
           std::move(task.rows), std::move(task.memo)});
  if (is_evaluation && !workload().is_sync()) latest_ = nullptr;
}

void Worker::push(Task& task) {
  task.stage = Stage::pushing;
  auto ask = [this, lease = task.lease().index, read = std::move(task.read_versions),
              trained = std::move(task.trained)](size_t shard, uint64_t request) {
    const Gradient& gradient = trained.gradient;
    send(shards_[shard], Push{request, lease, read[shard], gradient.samples, gradient.clip_factor,
                              share_of(gradient.values, workload().layout, shard, shards_.size()),
                              trained.rows.empty() ? RowGradient{} : trained.rows[shard]});
  };
  push_.emplace(++exchanges_, shards_.size(), std::move(ask), now());
}

Phase Worker::phase() {
  if (push_) return Phase::push;
  return pull_ || first_in(Stage::fetching) != nullptr ? Phase::pull : Phase::wait;
}

Worker::Task* Worker::first_in(Stage stage) {
  const auto found = std::ranges::find(tasks_, stage, &Task::stage);
  return found == tasks_.end() ? nullptr : &*found;
}

}  // namespace troupe
