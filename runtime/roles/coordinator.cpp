#include "runtime/roles/coordinator.h"

namespace troupe {

using namespace std::chrono_literals;

Coordinator::Coordinator(const Surroundings& surroundings, std::unique_ptr<Endpoint> endpoint,
                         Clerk clerk, Publish publish)
    : ClusterNode(surroundings, std::move(endpoint)),
      archivist_(surroundings.workload, surroundings.store, std::move(clerk)),
      publish_(std::move(publish)),
      shards_(workload().job.cluster.shards),
      progress_(timeout()),
      late_workers_(1s),
      retry_timer_(1s) {
  if (const auto seconds = workload().job.checkpoint.every_seconds)
    save_timer_.emplace(from_seconds(*seconds));
}

void Coordinator::on_message(Message message) {
  if (auto* worker = std::get_if<WorkerStatus>(&message.body)) {
    hear_worker(message.from, message.generation, std::move(*worker));
  } else if (const auto* shard = std::get_if<ShardStatus>(&message.body)) {
    hear_shard(message.from, message.generation, *shard);
  } else if (const auto* taken = std::get_if<TurnTaken>(&message.body)) {
    hear_actor(*taken);
  } else if (const auto* failure = std::get_if<Failure>(&message.body)) {
    send(message.from, End{});
    finish(*failure);
  }
}

void Coordinator::on_tick() {
  if (progress_.runs_out()) {
    throw RunError("no progress for {} s (cluster.timeout_seconds): {}", to_seconds(timeout()),
                   hold_up());
  }
  for (const WorkerRoster::Entry& worker : workers_.remove_silent()) {
    if (round_) round_->book.remove_worker(worker.id);
    notify(Notice::Level::warning,
           fmt::format("worker {} has gone silent; its leases go to others", worker.index));
  }
  if (retry_ && retry_timer_.runs_out()) std::exchange(retry_, nullptr)();
  if (waits_for_workers_ && workers_.ready_count() > 0 && late_workers_.runs_out())
    waits_for_workers_ = false;
  if (round_ && round_->is_running) {
    round_->book.expire(now());
    round_->company.tick();
    if (save_timer_ && save_timer_->runs_out() &&
        round_->agenda.request_save(round_->book.next_lease())) {
      save_timer_->renew();
      save_requested_at_ = now();
    }
  }
  publish_work();
  advance();
}

void Coordinator::hear_worker(const Address& from, uint32_t generation, WorkerStatus status) {
  const WorkerRoster::Entry* worker = workers_.hear(from, generation, status);
  if (worker == nullptr) return;
  if (worker->is_ready && devices_seen_.insert(status.device).second) {
    notify(Notice::Level::info, "computing on " + status.device);
  }
  WorkReport report{status.index, {}, std::move(status.spans)};
  if (round_ && round_->is_running && worker->is_ready) {
    round_->book.add_worker(worker->id);
    for (const Outcome& outcome : status.outcomes) {
      if (generation != generation_ || !round_->book.settle(worker->id, outcome, now())) continue;
      report.outcomes.emplace_back(outcome).tally.detail = {};
      if (outcome.was_refused) continue;
      progress_.renew();
      if (outcome.lease.is_evaluation) {
        publish_(news::UnitScored{outcome.lease.index, outcome.tally, now()});
      } else {
        trained_until_ = now();
        round_->company.count(outcome.tally, round_->book.applied().size());
      }
    }
  }
  const bool is_heartbeat = report.outcomes.empty();
  if (!is_heartbeat || !report.spans.empty()) reports_.push_back(std::move(report));
  advance();
  if (is_heartbeat && !has_ended()) send_orders(*worker);
}

void Coordinator::advance() {
  if (!round_ || has_ended()) return;
  if (!round_->is_running) start_when_ready();
  if (!round_->is_running) return;
  if (round_->is_over_budget && round_->book.next_lease() < workload().plan.leases())
    round_->agenda.stop(round_->book.next_lease());
  direct_actors();
  const bool is_held = !round_->agenda.is_stopping() && !round_->company.awaited().empty();
  if (!is_held) advance_cuts();
  if (round_->agenda.is_complete() && !is_held) {
    result_.signal = 0;
    return finish();
  }
  if (round_->agenda.has_stopped()) {
    if (result_.signal != 0) return finish();
    return finish(Failure{
        "the embedding tables have reached their budget, and the work so far is saved; go on by "
        "--resume with a larger tables.memory, with more hosts, or with tables.evict"});
  }
  round_->book.grant(round_->is_congested || is_held ? 0 : round_->agenda.barrier(), now());
  for (const WorkerId id : round_->book.take_changed()) send_orders(workers_.entries().at(id));
}

/// Workers may join at any time, but a short wait for all lets a small job use them all.
void Coordinator::start_when_ready() {
  if (shards_.first_behind(0)) return;
  if (waits_for_workers_ && workers_.ready_count() < workload().job.cluster.workers) return;
  waits_for_workers_ = false;
  round_->is_running = true;
  for (const auto& [id, worker] : workers_.entries()) {
    if (worker.is_ready) round_->book.add_worker(id);
  }
  if (!trained_from_) trained_from_ = trained_until_ = now();
}

void Coordinator::send_orders(const WorkerRoster::Entry& worker) {
  WorkerOrders orders{++orders_sequence_};
  if (round_ && round_->is_running) {
    if (worker.generation != generation_) orders.shards = shards_.addresses();
    orders.leases = round_->book.leases_of(worker.id);
  }
  send(worker.address, std::move(orders));
}

void Coordinator::on_evaluated(const Evaluated& evaluated) {
  if (!round_ || evaluated.generation != generation_) return;
  require_finite(evaluated.point.metrics);
  result_.series.push_back(evaluated.point);
  round_->company.announce(evaluated.point);
  round_->agenda.evaluation_finished();
  end_if_out_of_patience(evaluated.point.lease);
  round_->orders.evaluated_cut = round_->pinned_cut;
  if (!workload().tables.empty()) send_shard_orders();
  advance();
}

void Coordinator::interrupt(int signal, bool is_urgent) {
  if (is_urgent) return finish(Failure{"interrupted again before the work was saved"});
  if (result_.signal != 0) return;
  result_.signal = signal;
  if (!round_ || !round_->is_running) return finish();
  notify(Notice::Level::info, "saving a checkpoint; interrupt again to stop without it");
  round_->agenda.stop(round_->book.next_lease());
  advance();
}

void Coordinator::fail(const std::exception& error) {
  result_.was_superseded = dynamic_cast<const Superseded*>(&error) != nullptr;
  finish(Failure::from(error));
}

void Coordinator::notify(Notice::Level level, std::string text) {
  publish_(Notice{level, std::move(text), now()});
}

void Coordinator::publish_work() {
  if (!round_ || reports_.empty()) return;
  publish_(news::Work{std::exchange(reports_, {}), round_->book.applied().size(), now()});
}

std::string Coordinator::hold_up() const {
  if (!file_problem_.empty()) return file_problem_;
  if (!round_) return "the checkpoint folder does not answer";
  if (const auto shard = shards_.first_behind(round_->orders.cut.id))
    return fmt::format("shard {} does not answer", *shard);
  if (workers_.ready_count() == 0) return "no worker is ready";
  if (const std::string actor = round_->company.awaited(); !actor.empty())
    return fmt::format("the actor `{}` does not finish", actor);
  return round_->writing ? "the shards have not written the checkpoint"
                         : "the workers finish no batch";
}

void Coordinator::finish(std::optional<Failure> failure) {
  if (has_ended()) return;
  end();
  publish_work();
  result_.failure = std::move(failure);
  result_.work.train_seconds = to_seconds(time_trained());
  if (round_) result_.work.repeated_leases += round_->book.repeats();
  publish_(result_);
  if (result_.was_superseded) return;
  for (const auto& entry : workers_.entries()) send(entry.second.address, End{});
  for (const Address& shard : shards_.addresses()) {
    if (!shard.empty()) send(shard, End{});
  }
}

}  // namespace troupe
