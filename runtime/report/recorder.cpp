#include "runtime/report/recorder.h"

#include <fcntl.h>

#include <utility>

#include "runtime/report/json_files.h"

namespace troupe {
namespace {

/// Training is recorded in about this many points, and at least this often.
constexpr uint64_t kPoints = 200;
constexpr Duration kLongestStretch = std::chrono::seconds(30);
/// All of a matrix of 32 classes.
constexpr size_t kMostConfusionCells = 1024;

Json describe_roles(const Job& job) {
  const TrainSettings& train = job.train;
  const auto period = [](const std::optional<double>& every, const char* unit) {
    if (!every) return std::string("at the end");
    return *every == 1 ? fmt::format("every {}", unit) : fmt::format("every {} {}s", *every, unit);
  };
  Json roles{{"coordinator", {{"count", 1}}},
             {"shard", {{"count", job.cluster.shards}}},
             {"worker", {{"count", job.cluster.workers}}}};
  if (job.hit_rate) return roles;
  roles["coordinator"].update(
      {{"epochs", train.epochs},
       {"consistency",
        std::array{"async", "sync", "ssp"}.at(static_cast<size_t>(train.consistency))},
       {"evaluation", period(job.eval.every_epochs, "epoch")},
       {"checkpoint",
        job.checkpoint.is_automatic ? "auto" : period(job.checkpoint.every_seconds, "second")}});
  roles["shard"].update({{"optimizer", train.optimizer.name}, {"lr", train.optimizer.rate}});
  if (job.recommender)
    roles["shard"].update(
        {{"table optimizer", job.tables.optimizer}, {"table lr", job.tables.rate}});
  roles["worker"].update({{"batch size", train.batch_size}, {"seed", train.seed}});
  return roles;
}

Json describe_confusion(const std::map<Guess, uint64_t>& confusion) {
  std::vector<std::array<uint64_t, 3>> cells;
  cells.reserve(confusion.size());
  for (const auto& [pair, count] : confusion) cells.push_back({pair.truth, pair.guess, count});
  if (cells.size() > kMostConfusionCells) {
    std::ranges::sort(cells, std::greater(), [](const auto& cell) {
      return std::tuple(cell[0] != cell[1], cell[2], cell[0], cell[1]);
    });
    cells.resize(kMostConfusionCells);
  }
  return cells;
}

}  // namespace

Recorder::Recorder(const Job& job, const Plan& plan, const RunFolder& folder, bool counts_guesses,
                   Warn warn)
    : plan_(plan),
      counts_guesses_(counts_guesses),
      warn_(std::move(warn)),
      opened_at_(unix_time()) {
  guard([&] {
    lines_.emplace(folder.metrics_file(), O_RDWR | O_CREAT | O_APPEND);
    // A run that was killed may have left half a line.
    std::array last{std::byte{'\n'}};
    if (lines_->size() > 0) lines_->read(lines_->size() - 1, last);
    if (last[0] != std::byte{'\n'}) lines_->write(std::array{std::byte{'\n'}});
  });
  guard([&] { events_.emplace(folder.path() / job.events_folder, opened_at_); });
  write("job", 0, Json{{"name", job.name}, {"roles", describe_roles(job)}});
}

void Recorder::guard(const std::function<void()>& write) try {
  write();
} catch (const std::system_error& error) {
  if (warn_)
    std::exchange(warn_, nullptr)(std::string("the metrics are not all recorded: ") + error.what());
}

double Recorder::wall_time() const {
  return opened_at_ + to_seconds(now_ - origin_.value_or(now_));
}

template <class Fields>
void Recorder::write(const char* kind, uint64_t lease, const Fields& fields) {
  Json line{{"kind", kind},
            {"time", std::round(1e3 * wall_time()) / 1e3},
            {"step", plan_.batches_before(lease)},
            {"epoch", plan_.epochs_before(lease)}};
  line.update(fields);
  const std::string text = to_line(line);
  if (lines_) guard([&] { lines_->write(std::as_bytes(std::span(text))); });
}

void Recorder::on_generation(const Generation& generation) {
  now_ = generation.now;
  origin_ = origin_.value_or(now_);
  applied_leases_ = generation.lease;
  stretch_ = {applied_leases_, now_};
  write("start", applied_leases_, Json{{"generation", generation.number}});
  const uint64_t step = plan_.batches_before(applied_leases_) + (generation.is_evaluated ? 1 : 0);
  if (events_) guard([&] { events_->start_at(step, wall_time()); });
}

void Recorder::on_work(const WorkReport& report) {
  for (const Outcome& outcome : report.outcomes) {
    if (outcome.was_refused || outcome.lease.is_evaluation) continue;
    ++stretch_.pushes;
    stretch_.loss_sum += outcome.tally.loss_sum;
    stretch_.staleness_sum += outcome.staleness;
    stretch_.samples[report.worker] += outcome.tally.samples;
  }
}

void Recorder::on_advance(uint64_t applied_leases, Time now) {
  now_ = now;
  applied_leases_ = applied_leases;
  if ((applied_leases - stretch_.from_lease) * kPoints >= plan_.leases() ||
      now - stretch_.from >= kLongestStretch)
    finish();
}

void Recorder::finish() {
  if (stretch_.pushes == 0 || now_ == stretch_.from) return;
  const Stretch stretch = std::exchange(stretch_, {applied_leases_, now_});
  const double seconds = to_seconds(now_ - stretch.from);
  double samples = 0;
  Json workers = Json::object();
  for (const auto& [worker, count] : stretch.samples) {
    samples += count;
    workers[std::to_string(worker)] = std::round(10 * count / seconds) / 10;
  }
  const Metrics point{{"loss", stretch.loss_sum / samples},
                      {"samples_per_second", samples / seconds},
                      {"staleness", stretch.staleness_sum / stretch.pushes}};
  write("train", applied_leases_,
        Json{{"metrics", point}, {"seconds", seconds}, {"workers", workers}});
  Metrics scalars;
  for (const auto& [name, value] : point) scalars["train/" + name] = value;
  if (events_)
    guard([&] { events_->add(plan_.batches_before(applied_leases_), wall_time(), scalars); });
}

void Recorder::on_evaluation_opened(uint64_t lease) {
  evaluated_lease_ = lease;
  confusion_.clear();
}

void Recorder::on_unit(const Tally& tally) {
  if (!counts_guesses_) return;
  for (const Guess guess : tally.detail.as<const Guess>()) ++confusion_[guess];
}

void Recorder::on_evaluation(double /*epochs_done*/, const Metrics& metrics) {
  Json fields{{"metrics", describe(metrics)}};
  if (!confusion_.empty()) fields["confusion"] = describe_confusion(confusion_);
  write("eval", evaluated_lease_, fields);
  if (events_)
    guard([&] { events_->add(plan_.batches_before(evaluated_lease_), wall_time(), metrics); });
}

void Recorder::on_notice(const Notice& notice) {
  now_ = std::max(now_, notice.time);
  write(notice.level == Notice::Level::warning ? "warning" : "notice", applied_leases_,
        Json{{"text", notice.text}});
}

}  // namespace troupe
