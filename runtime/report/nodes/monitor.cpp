#include "runtime/report/nodes/monitor.h"

#include <absl/time/time.h>

#include <fstream>

#include "runtime/report/json_files.h"
#include "runtime/report/nodes/probe.h"

namespace troupe {
namespace {

constexpr std::chrono::seconds kHeartbeat{1};
/// A process that was silent for this long when the job ended was lost before.
constexpr double kSilenceSeconds = 3;
/// The longer a process runs, the fewer of its samples are kept: at least two a minute.
constexpr double kSamplesInAge = 200;
constexpr double kLongestGapSeconds = 30;

std::string iso_time(double seconds) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6S", absl::FromUnixMicros(seconds * 1e6),
                          absl::UTCTimeZone());
}

const char* state_after(int exit_status) {
  if (exit_status > 128) return "killed";
  return exit_status <= 1 ? "finished" : "failed";
}

}  // namespace

Monitor::Monitor(const RunFolder& folder, std::filesystem::path project)
    : folder_(folder.node_records()),
      project_(std::move(project)),
      thread_([this](const std::stop_token& stop) { keep_up(stop); }) {}

void Monitor::watch(const std::vector<NodeName>& nodes, pid_t process) {
  const std::lock_guard lock(mutex_);
  Process& known = processes_[nodes.at(0)];
  if (std::cmp_equal(known.life, process)) return;
  known = {.nodes = nodes,
           .life = static_cast<uint64_t>(process),
           .is_local = true,
           .started_at = unix_time(),
           .heard_at = unix_time()};
  has_newcomer_ = true;
  changed_.notify_one();
}

bool Monitor::hear(NodeName name, uint64_t life, const std::string& facts,
                   const std::string& usage) {
  const std::lock_guard lock(mutex_);
  Process& known = processes_[name];
  if (known.life != life) known = {.nodes = {name}, .life = life, .started_at = unix_time()};
  if (!facts.empty()) known.facts = facts;
  if (!usage.empty()) known.usage = usage;
  known.heard_at = unix_time();
  return !known.facts.empty();
}

void Monitor::finish(int exit_status) {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    exit_status_ = exit_status;
  }
  thread_ = {};
}

void Monitor::abandon() { thread_ = {}; }

void Monitor::keep_up(const std::stop_token& stop) try {
  // Of an earlier start, only the samples stay.
  std::error_code ignored;
  for (const std::filesystem::path& node : std::filesystem::directory_iterator(folder_, ignored)) {
    if (read_object(node / "metadata.json").contains("heartbeatAt"))
      remove(node / "metadata.json", ignored);
  }
  const Probe probe(project_);
  for (bool is_last = false; !is_last;) {
    is_last = stop.stop_requested();
    if (is_last && !exit_status_) return;
    for (const Process& process : take_news(probe)) write(process, is_last);
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, kHeartbeat, [&] { return std::exchange(has_newcomer_, false); });
  }
} catch (const std::exception&) {
  return;  // The job matters more than its record.
}

std::vector<Monitor::Process> Monitor::take_news(const Probe& probe) {
  const std::lock_guard lock(mutex_);
  std::vector<Process> news;
  for (auto& [name, process] : processes_) {
    if (process.is_local) {
      process.facts = probe.facts();
      process.usage = probe.usage_of(process.life).value_or("");
      if (!process.usage.empty()) process.heard_at = unix_time();
    }
    if (process.facts.empty() || (process.usage.empty() && !exit_status_)) continue;
    const double gap =
        std::min((process.heard_at - process.started_at) / kSamplesInAge, kLongestGapSeconds);
    if (process.heard_at - process.logged_at < gap && !exit_status_) process.usage.clear();
    if (!process.usage.empty()) process.logged_at = process.heard_at;
    news.push_back(process);
    process.usage.clear();
  }
  return news;
}

void Monitor::write(const Process& process, bool is_last) const {
  const NodeName name = process.nodes[0];
  const std::filesystem::path folder =
      folder_ / (name.role == Role::coordinator
                     ? name.text()
                     : fmt::format("{}-{}", name.role_name(), name.index));
  std::error_code ignored;
  create_directories(folder, ignored);
  Json metadata{{"role", name.role_name()},
                {"index", name.index},
                {"nodes", Json::array()},
                {"state", "running"},
                {"startedAt", iso_time(process.started_at)},
                {"heartbeatAt", iso_time(process.heard_at)}};
  for (const NodeName node : process.nodes) metadata["nodes"].push_back(node.text());
  if (is_last) {
    const bool is_lost = unix_time() - process.heard_at > kSilenceSeconds;
    metadata["state"] = is_lost ? "crashed" : state_after(*exit_status_);
  }
  metadata.update(parse_object(process.facts));
  post_file(folder / "metadata.json", metadata);
  if (const Json usage = parse_object(process.usage); !usage.empty())
    std::ofstream(folder / "usage.jsonl", std::ios::app) << to_line(usage);
}

}  // namespace troupe
