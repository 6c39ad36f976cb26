#include "runtime/roles/shard.h"

#include <utility>

#include "runtime/checkpoint/catalogue.h"
#include "runtime/checkpoint/shard_file.h"

namespace troupe {

Shard::Shard(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint, Clerk clerk)
    : Member(std::move(surroundings), std::move(endpoint)),
      saver_(this->surroundings().store, std::move(clerk),
             describe_tables(workload().tables, workload().job.tables)),
      status_{index()} {}

void Shard::start() {
  make_store();
  report();
}

void Shard::make_store() {
  const OptimizerSettings optimizer = workload().optimizer();
  if (optimizer.make_users) users_optimizer_ = optimizer.make_users();
  store_.emplace(workload().make_shard_backend(index()), workload().layout, index(),
                 workload().job.cluster.shards, optimizer.rule, users_optimizer_.get());
}

bool Shard::join(const Body& orders) {
  const auto* shard_orders = std::get_if<ShardOrders>(&orders);
  if (shard_orders == nullptr) return false;
  status_ = {index()};
  updater_.reset();
  pinned_.reset();
  saver_.abandon();
  try {
    load(*shard_orders);
  } catch (const DamagedCheckpoint& error) {
    if (shard_orders->checkpoint.empty()) throw;
    status_.damage = error.what();
  }
  owes_report_ = true;
  return true;
}

void Shard::load(const ShardOrders& orders) {
  Updater::Start start{.step_leases = std::max(orders.step_leases, 1U)};
  const Job& job = workload().job;
  // A user's optimizer must forget what was rolled back.
  if (users_optimizer_ && generation_ > 0) make_store();
  TableSettings tables = job.tables;
  if (tables.make_users) {
    users_table_optimizer_ = tables.make_users();
    std::get<UsersRule>(tables.rule).optimizer = users_table_optimizer_.get();
  }
  rows_.emplace(workload().tables, tables, job.train.seed, workload().table_budget_bytes);
  if (orders.checkpoint.empty()) {
    store_->load(workload().initialize);
  } else {
    const Store& files = *surroundings().store;
    const Manifest manifest = open_checkpoint(files, orders.checkpoint).manifest;
    store_->load(
        [&](const Stretch& stretch) { load_stretch(files, manifest, workload().layout, stretch); });
    load_rows(files, manifest, index(), job.cluster.shards, *rows_);
    start.lease = manifest.lease;
    start.updates = manifest.files[0].updates;
    const ShardFile& own = manifest.files[std::min<size_t>(index(), manifest.files.size() - 1)];
    if (users_optimizer_ && !own.optimizer_state.empty())
      users_optimizer_->restore(own.optimizer_state);
    if (users_table_optimizer_ && !own.table_optimizer_state.empty())
      users_table_optimizer_->restore(own.table_optimizer_state);
  }
  updater_.emplace(workload(), *store_, *rows_, start);
  updater_->set_rate_factor(orders.cut.rate_factor);
}

void Shard::on_current(const Address& from, Body body) {
  if (updater_) {
    if (auto* push = std::get_if<Push>(&body)) answer(from, std::move(*push));
    if (const auto* pull = std::get_if<Pull>(&body)) return answer(from, *pull);
    if (const auto* orders = std::get_if<ShardOrders>(&body)) follow(*orders);
  }
  report_changes();
}

void Shard::report_changes() {
  const bool is_congested = (pinned_ || saver_.holds_rows()) && rows_->is_congested();
  owes_report_ |= std::exchange(status_.is_congested, is_congested) != is_congested;
  owes_report_ |=
      std::exchange(status_.is_over_budget, rows_->is_over_budget()) != rows_->is_over_budget();
  if (std::exchange(owes_report_, false)) report();
}

void Shard::follow(const ShardOrders& orders) {
  if (pinned_ && pinned_->cut.id <= orders.evaluated_cut) pinned_.reset();
  take(orders.cut);
}

void Shard::take(const Cut& cut) {
  // A save from before a recovery may still be reading the captured state. The order comes again.
  if (cut.id <= status_.cut_taken || (cut.save && saver_.is_busy())) return;
  if (updater_->accepted().low_water() != cut.lease || updater_->accepted().size() != cut.lease) {
    throw RunError("the cut at lease {} finds {} leases applied", cut.lease,
                   updater_->accepted().size());
  }
  updater_->flush();
  updater_->set_rate_factor(cut.rate_factor);
  if (cut.pin) pinned_ = {cut, store_->current(DType::f32), rows_->snapshot()};
  status_.cut_taken = cut.id;
  owes_report_ = true;
  if (cut.save) save(cut);
}

void Shard::save(const Cut& cut) {
  const auto written = [this, id = cut.id](const ShardFile& file, const std::string& error) {
    status_.cut_written = id;
    status_.file = file;
    status_.write_error = error;
    owes_report_ = true;
    report_changes();
  };
  ShardFile head{.name = shard_file_name(checkpoint_name(generation_, cut.id), index()),
                 .updates = updater_->updates()};
  if (users_optimizer_) head.optimizer_state = users_optimizer_->save();
  if (users_table_optimizer_) head.table_optimizer_state = users_table_optimizer_->save();
  saver_.save(
      {std::move(head), store_->capture(), rows_->snapshot()}, [this] { report_changes(); },
      written);
}

Reply Shard::reply_to(uint64_t request) const {
  return {.request = request,
          .shard = index(),
          .version = updater_->version(),
          .low_water = updater_->accepted().low_water()};
}

/// A version that is gone gets no answer: its lease is over, as the worker's next orders will say.
void Shard::answer(const Address& from, const Pull& pull) {
  Reply reply = reply_to(pull.request);
  if (pull.wanted != Pull::Wanted::latest) reply.version = pull.version;
  if (fill(reply, pull)) send(from, std::move(reply));
}

bool Shard::fill(Reply& reply, const Pull& pull) {
  const bool is_pinned = pull.wanted == Pull::Wanted::pinned;
  if (is_pinned && (!pinned_ || pinned_->cut.lease != pull.version)) return false;
  if (pull.keys.counts.empty()) {
    const Values* values =
        is_pinned ? &pinned_->values : updater_->values_at(reply.version, pull.wire);
    if (values != nullptr) reply.values = *values;
    return values != nullptr;
  }
  if (!pull.keys.numbers_in(workload().tables)) return false;
  const std::optional<Buffer> rows =
      is_pinned ? rows_->read(pull.keys, RowStore::Reader::scoring, pinned_->rows.get())
                : updater_->rows_at(reply.version, pull.keys);
  reply.rows = rows.value_or(Buffer());
  return rows.has_value();
}

void Shard::answer(const Address& from, Push push) {
  if (!store_->fits(push.gradient) || !rows_->fits(push.rows) || push.samples == 0 ||
      push.lease >= workload().plan.leases())
    return;
  const uint64_t request = push.request;
  const DType wire = push.gradient.wire;
  const Updater::Ruling ruling = updater_->offer(std::move(push));
  Reply reply = reply_to(request);
  reply.was_refused = ruling.is_refused;
  reply.staleness = ruling.staleness;
  if (!workload().is_sync()) reply.values = store_->current(wire);
  send(from, std::move(reply));
}

}  // namespace troupe
