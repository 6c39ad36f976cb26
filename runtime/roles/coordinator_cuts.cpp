// The coordinator's dealings with shards: cuts, checkpoints, and recovery from them.

#include <cmath>

#include "runtime/checkpoint/row_files.h"
#include "runtime/roles/coordinator.h"

namespace troupe {
namespace {

Agenda::Rules agenda_rules(const Workload& workload, uint32_t step_leases) {
  const auto every = workload.job.eval.every_epochs;
  const double period =
      every ? std::max(std::round(*every * workload.plan.epoch_leases()), 1.0) : 0;
  return {workload.plan.leases(), static_cast<uint64_t>(period),
          workload.is_sync() ? step_leases : 1, !workload.job.eval.keep_best.metric.empty()};
}

}  // namespace

void Coordinator::open_generation() {
  archivist_.open_generation(
      generation_, [this](const Archivist::Opening& opening) { begin_round(opening); },
      [this](const std::string& error) { retry_later(error, [this] { open_generation(); }); });
}

void Coordinator::begin_round(const Archivist::Opening& opening) {
  const Job& job = workload().job;
  const Checkpoint start = opening.checkpoint.value_or(
      Checkpoint{"", {.step_leases = static_cast<uint32_t>(job.cluster.workers)}});
  const Manifest& manifest = start.manifest;
  for (const std::string& warning : opening.warnings) notify(Notice::Level::warning, warning);
  result_.best.reset();
  if (opening.checkpoint) result_.note_saved(manifest, workload().plan);
  if (manifest.lease > 0) {
    notify(Notice::Level::info,
           fmt::format("resuming from checkpoint {}, {:.4g} epochs in", start.name,
                       workload().plan.epochs_before(manifest.lease)));
  }
  generation_ = opening.generation;
  file_problem_.clear();
  result_.recoveries = generation_ - 1;
  result_.series = manifest.series;
  if (lost_leases_)
    result_.work.redone_leases += *std::exchange(lost_leases_, std::nullopt) - manifest.lease;
  if (!trained_from_) earlier_train_seconds_ = manifest.train_seconds;

  const bool is_evaluated =
      !manifest.series.empty() && manifest.series.back().lease == manifest.lease;
  publish_(Generation{generation_, manifest.lease, is_evaluated, now()});
  const LeaseBook::Rules rules{job.train.consistency, manifest.step_leases, job.train.slack,
                               workload().lease_slots(), workload().get_max_outstanding_leases()};
  // The best model is known by a checkpoint that holds its evaluation.
  const bool is_saved = opening.checkpoint && (is_evaluated || job.eval.keep_best.metric.empty());
  round_.emplace(Round{
      ShardOrders{start.name, manifest.step_leases, {.rate_factor = manifest.steering.rate_factor}},
      LeaseBook(rules, manifest.lease),
      Agenda(agenda_rules(workload(), manifest.step_leases),
             {manifest.lease, is_saved, is_evaluated}),
      Company(workload(), manifest.steering, manifest.series)});
  if (is_evaluated) end_if_out_of_patience(manifest.lease);
  shards_.begin_generation();
  send_shard_orders();
}

void Coordinator::recover() {
  // What was lost cannot be saved any more, and the last checkpoint stands.
  if (result_.signal != 0) return finish(Failure{"a shard was lost before the work was saved"});
  publish_work();
  if (round_->is_running) lost_leases_ = round_->book.applied().size();
  result_.work.repeated_leases += round_->book.repeats();
  round_.reset();
  retry_ = nullptr;
  open_generation();
}

void Coordinator::hear_shard(const Address& from, uint32_t generation, const ShardStatus& status) {
  if (status.index >= shards_.addresses().size()) return;
  if (shards_.hear(from, status.index) && round_) {
    notify(Notice::Level::warning,
           fmt::format("shard {} was restarted; going back to the last checkpoint", status.index));
    recover();
  }
  if (round_ && generation == generation_ && !status.damage.empty()) {
    archivist_.condemn(round_->orders.checkpoint, status.damage);
    recover();
  }
  if (has_ended()) return;
  // Between generations there are no orders, but the shard should know that we are here.
  if (!round_) return send(from, WorkerOrders{});
  send(from, round_->orders);
  if (generation != generation_) return;
  shards_.record(status);
  round_->is_congested = shards_.any(&ShardStatus::is_congested);
  round_->is_over_budget |= status.is_over_budget;
  advance();
}

void Coordinator::send_shard_orders() {
  for (const Address& shard : shards_.addresses()) {
    if (!shard.empty()) send(shard, round_->orders);
  }
}

void Coordinator::advance_cuts() {
  Round& round = *round_;
  if (const Cut& cut = round.orders.cut; round.is_cutting && !shards_.first_behind(cut.id)) {
    round.is_cutting = false;
    round.agenda.cut_taken();
    if (cut.pin) open_evaluation(cut);
  }
  const bool awaits_evaluation = round.writing && round.writing->pin &&
                                 !workload().job.eval.keep_best.metric.empty() &&
                                 (round.is_cutting || round.agenda.is_evaluating());
  if (round.writing && !awaits_evaluation) {
    if (const auto written = shards_.all_written(round.writing->id); !written.empty()) {
      commit(*std::exchange(round.writing, std::nullopt), written);
    }
  }
  if (const std::optional<Cut> cut = round.agenda.begin_cut(round.book.applied().low_water())) {
    round.orders.cut = *cut;
    round.orders.cut.rate_factor = round.company.steering().rate_factor;
    round.is_cutting = true;
    if (cut->save) {
      round.writing = cut;
      round.steering_at_cut = round.company.steering();
      round.seconds_at_cut = earlier_train_seconds_ + to_seconds(time_trained());
    }
    send_shard_orders();
  }
}

void Coordinator::open_evaluation(const Cut& cut) {
  round_->pinned_cut = cut.id;
  round_->book.open_evaluation(cut.lease, workload().evaluation_units);
  publish_(news::EvaluationOpened{generation_, cut.lease});
  // Else where the job ends, or is steered, would depend on how long the evaluation takes.
  if (is_out_of_patience(1) || !workload().job.actors.empty()) round_->agenda.hold_at(cut.lease);
}

bool Coordinator::is_out_of_patience(size_t more_evaluations) const {
  const EvalSettings& eval = workload().job.eval;
  return eval.patience &&
         eval.keep_best.count_since_best(result_.series) + more_evaluations >= *eval.patience;
}

void Coordinator::end_if_out_of_patience(uint64_t lease) {
  if (!is_out_of_patience(0) || lease == workload().plan.leases()) return;
  const EvalSettings& eval = workload().job.eval;
  notify(Notice::Level::info, fmt::format("stopping early: {} has not improved in {} evaluations",
                                          eval.keep_best.metric, *eval.patience));
  round_->agenda.end_at(lease);
}

std::optional<Best> Coordinator::best_with(const Checkpoint& checkpoint) const {
  const Objective& objective = workload().job.eval.keep_best;
  const std::string& metric = objective.metric;
  if (metric.empty()) return {};
  const Manifest& manifest = checkpoint.manifest;
  const auto value_at = [&](uint64_t lease) -> std::optional<double> {
    const auto point = std::ranges::find(manifest.series, lease, &MetricPoint::lease);
    if (point == manifest.series.end() || !point->metrics.contains(metric)) return {};
    return point->metrics.at(metric);
  };
  const auto value = value_at(manifest.lease);
  const auto record = result_.best ? value_at(result_.best->lease) : std::nullopt;
  if (!value || (record && !objective.is_better(*value, *record))) return result_.best;
  return Best{checkpoint.name, manifest.lease, manifest.digest()};
}

void Coordinator::commit(const Cut& cut, const std::vector<ShardStatus>& written) {
  Checkpoint checkpoint{checkpoint_name(generation_, cut.id),
                        Manifest{workload().identity,
                                 workload().layout.parameters(),
                                 {},
                                 cut.lease,
                                 round_->orders.step_leases,
                                 round_->seconds_at_cut,
                                 result_.series,
                                 describe_tables(workload().tables, workload().job.tables)}};
  // Training has gone on since the cut, and so may evaluation.
  std::erase_if(checkpoint.manifest.series,
                [&](const MetricPoint& point) { return point.lease > cut.lease; });
  for (const ShardStatus& shard : written) {
    if (!shard.write_error.empty()) return on_save_failed(checkpoint.name, shard.write_error);
    checkpoint.manifest.files.push_back(shard.file);
  }
  checkpoint.manifest.best = best_with(checkpoint);
  checkpoint.manifest.steering = round_->steering_at_cut;
  // A recovery may come first. Its generation is opened only after these have run.
  archivist_.commit(
      generation_, checkpoint,
      [this, manifest = checkpoint.manifest] {
        result_.note_saved(manifest, workload().plan);
        file_problem_.clear();
        adapt_save_interval();
        if (!round_) return;
        round_->agenda.save_finished(true);
        advance();
      },
      [this, name = checkpoint.name](const std::string& error) {
        if (round_) on_save_failed(name, error);
      });
}

/// A save's duration includes the wait for the leases before it, during which workers idle.
void Coordinator::adapt_save_interval() {
  constexpr double kIntervalPerSaveDuration = 50;
  const auto requested_at = std::exchange(save_requested_at_, std::nullopt);
  if (!requested_at || !workload().job.checkpoint.is_automatic) return;
  save_timer_.emplace(from_seconds(std::clamp(
      kIntervalPerSaveDuration * to_seconds(now() - *requested_at),
      CheckpointSettings::kMinAutomaticSeconds, CheckpointSettings::kMaxAutomaticSeconds)));
}

/// Training goes on, and the last checkpoint stands. At the end of a job the save is tried until
/// the timeout, which leaves time to make room.
void Coordinator::on_save_failed(const std::string& checkpoint, const std::string& error) {
  archivist_.discard(checkpoint);
  if (round_->agenda.is_stopping()) return finish(Failure{"cannot save a checkpoint: " + error});
  retry_later("cannot save a checkpoint: " + error,
              [this] { round_->agenda.save_finished(false); });
}

void Coordinator::retry_later(const std::string& problem, std::function<void()> retry) {
  if (file_problem_.empty()) notify(Notice::Level::warning, problem + "; trying again");
  file_problem_ = problem;
  retry_timer_.renew();
  retry_ = std::move(retry);
}

}  // namespace troupe
