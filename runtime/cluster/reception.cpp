#include "runtime/cluster/reception.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "runtime/core/checksum.h"
#include "runtime/report/json_files.h"

namespace troupe {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

/// After this, a node's index may go to another.
constexpr Duration kSilence = 2500ms;
/// Workers learn how many share their cores, so the first ones wait this long for the rest.
constexpr Duration kGathering = 3s;
constexpr Duration kRateWindow = 2s;

}  // namespace

uint64_t hash_of_terms(const Job& job) {
  const std::string text = json(job.terms).dump(-1, ' ', false, json::error_handler_t::replace);
  return checksum(std::as_bytes(std::span(text)), kProtocol);
}

Reception::Reception(const Job& job, const Clock& clock)
    : job_(job), clock_(clock), started_(clock.now()) {}

std::string Reception::answer(const std::string& question) try {
  constexpr size_t kMostBytes = 128 << 10U;
  const json call = parse_object(question.substr(0, kMostBytes));
  const std::lock_guard lock(mutex_);
  json answer{{"protocol", kProtocol},
              {"state", state_},
              {"last_words", last_words_},
              {"exit_status", exit_status_}};
  if (call.at("protocol") == kProtocol)
    answer.update(call.contains("life") ? welcome(call) : status());
  return answer.dump(-1, ' ', false, json::error_handler_t::replace);
} catch (const json::exception&) {
  return "{}";
}

bool Reception::is_present(const Visitor& visitor) const {
  return clock_.now() - visitor.last_heard < kSilence;
}

size_t Reception::present_count(Role role) const {
  return std::ranges::count_if(visitors_, [&](const auto& entry) {
    return entry.second.role == role && is_present(entry.second);
  });
}

/// Two shards with one index would take turns to send the job back to its last checkpoint.
std::optional<int> Reception::seat_for(Role role, int wanted) {
  if (role == Role::worker && wanted >= 0) return wanted;
  std::erase_if(visitors_, [&](const auto& entry) { return !is_present(entry.second); });
  std::set<int> taken;
  for (const auto& [life, visitor] : visitors_) {
    if (visitor.role == role && visitor.index) taken.insert(*visitor.index);
  }
  int index = std::max(wanted, 0);
  while (wanted < 0 && taken.contains(index)) ++index;
  const int seats = role == Role::shard ? job_.cluster.shards : ClusterSettings::kMaxWorkers;
  return taken.contains(index) || index >= seats ? std::nullopt : std::optional(index);
}

int Reception::choose_gpu_index(const Visitor& worker) const {
  std::set<int> taken;
  for (const auto& [life, other] : visitors_) {
    // A restarted worker takes over from its predecessor, which has yet to time out.
    if (other.host == worker.host && other.index != worker.index && is_present(other))
      taken.insert(other.gpu_index);
  }
  int index = 0;
  while (taken.contains(index)) ++index;
  return index;
}

json Reception::welcome(const json& call) {
  if (call.at("terms") != hash_of_terms(job_)) return {{"terms", job_.terms}};
  const uint64_t life = call.at("life");
  if (call.contains("complaint")) complaint_ = Failure{call["complaint"], true};
  if (call.value("is_leaving", false) || state_ == "ended") {
    if (state_ == "ended" || visitors_.contains(life)) departed_.insert(life);
    visitors_.erase(life);
    return json::object();
  }
  Visitor& visitor = visitors_[life];
  visitor = {call.at("is_shard") ? Role::shard : Role::worker,
             visitor.index,
             call.at("host"),
             call.at("cores"),
             clock_.now(),
             std::max(visitor.gpu_index, call.value("gpu_index", -1))};
  if (!visitor.index) visitor.index = seat_for(visitor.role, call.at("index"));
  json answer{{"index", visitor.index.value_or(-1)}};
  if (const auto monitor = monitor_.lock(); monitor && visitor.index) {
    answer["wants_facts"] = !monitor->hear({visitor.role, *visitor.index}, life,
                                           call.value("facts", ""), call.value("usage", ""));
  }
  if (!opening_ || !call.value("needs_opening", false)) return answer;
  if (std::cmp_less(present_count(Role::worker), job_.cluster.workers) &&
      clock_.now() - started_ < kGathering)
    return answer;
  // Each host has its own train.device list, which is indexed by the worker's index.
  const std::vector<bool> uses_gpu = call.value("uses_gpu", std::vector<bool>());
  if (visitor.role == Role::worker && visitor.gpu_index < 0 && !uses_gpu.empty() &&
      uses_gpu[visitor.index.value_or(0) % uses_gpu.size()])
    visitor.gpu_index = choose_gpu_index(visitor);
  const auto is_neighbour = [&](const auto& entry) {
    return entry.second.role == visitor.role && entry.second.cores == visitor.cores &&
           is_present(entry.second);
  };
  answer["opening"] = {{"identity", opening_->identity},
                       {"out", opening_->out},
                       {"token", opening_->token},
                       {"has_inherited_catalogue", opening_->has_inherited_catalogue},
                       {"run_format", opening_->run_format},
                       {"fallback_directory", opening_->fallback_directory},
                       {"gpu_index", visitor.gpu_index},
                       {"neighbours", std::ranges::count_if(visitors_, is_neighbour)}};
  return answer;
}

json Reception::status() const {
  json nodes = json::array();
  for (const auto& [life, visitor] : visitors_) {
    json& node =
        nodes.emplace_back(json{{"role", NodeName{visitor.role}.role_name()},
                                {"index", visitor.index.value_or(-1)},
                                {"host", visitor.host},
                                {"silent_seconds", to_seconds(clock_.now() - visitor.last_heard)}});
    const auto rate = rates_.find(visitor.index.value_or(-1));
    if (visitor.role == Role::worker && rate != rates_.end())
      node["samples_per_second"] =
          clock_.now() - rate->second.since < 3 * kRateWindow ? rate->second.per_second : 0;
  }
  std::sort(nodes.begin(), nodes.end(), [](const json& a, const json& b) {
    return std::tie(a["role"], a["index"]) < std::tie(b["role"], b["index"]);
  });
  json answer{{"name", job_.name},
              {"workers", job_.cluster.workers},
              {"shards", job_.cluster.shards},
              {"nodes", nodes},
              {"metrics", metrics_},
              {"staleness",
               {{"median", work_.staleness_at(0.5)},
                {"p99", work_.staleness_at(0.99)},
                {"most", work_.staleness_at(1)}}}};
  if (progress_) {
    answer["progress"] = {{"epochs_done", progress_->epochs_done},
                          {"epochs", progress_->epochs},
                          {"samples_per_second", progress_->samples_per_second},
                          {"seconds_left", progress_->seconds_left},
                          {"loss", progress_->loss}};
  }
  return answer;
}

void Reception::open(Opening opening, std::weak_ptr<Monitor> monitor) {
  const std::lock_guard lock(mutex_);
  opening_ = std::move(opening);
  monitor_ = std::move(monitor);
  state_ = "running";
}

void Reception::begin_stopping() {
  const std::lock_guard lock(mutex_);
  state_ = "stopping";
}

void Reception::close(int status, const std::string& words) {
  const std::lock_guard lock(mutex_);
  state_ = "ended";
  last_words_ = words;
  exit_status_ = status;
}

bool Reception::has_told_all() const {
  const std::lock_guard lock(mutex_);
  return present_count(Role::shard) + present_count(Role::worker) == 0 &&
         std::cmp_greater_equal(departed_.size(), job_.cluster.shards + job_.cluster.workers);
}

std::string Reception::awaited() const {
  const std::lock_guard lock(mutex_);
  if (clock_.now() - started_ < kGathering) return {};
  const int absent = job_.cluster.shards - static_cast<int>(present_count(Role::shard));
  if (absent > 0) return fmt::format("{} of the {} shards", absent, job_.cluster.shards);
  return present_count(Role::worker) == 0 ? "a worker" : "";
}

std::optional<Failure> Reception::complaint() const {
  const std::lock_guard lock(mutex_);
  return complaint_;
}

void Reception::on_progress(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  progress_ = progress;
}

void Reception::on_evaluation(double /*epochs_done*/, const Metrics& metrics) {
  const std::lock_guard lock(mutex_);
  metrics_ = metrics;
}

void Reception::on_work(const WorkReport& report) {
  const std::lock_guard lock(mutex_);
  const Time now = clock_.now();
  Rate& rate = rates_.try_emplace(report.worker, now).first->second;
  for (const Outcome& outcome : report.outcomes) {
    if (outcome.was_refused || outcome.lease.is_evaluation) continue;
    rate.samples += outcome.tally.samples;
    ++work_.staleness[outcome.staleness];
  }
  if (now - rate.since >= kRateWindow) rate = {now, 0, rate.samples / to_seconds(now - rate.since)};
}

}  // namespace troupe
