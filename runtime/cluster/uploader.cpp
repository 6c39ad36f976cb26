#include "runtime/cluster/uploader.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "runtime/report/run_folder.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kPeriod{2};
constexpr int kRoundsBetweenLogs = 15;
constexpr std::string_view kSummary = "summary.json";

/// Each kind vouches for those before it.
int rank_of(const std::string& name) {
  return name == kSummary ? 2 : (name.ends_with(".manifest") ? 1 : 0);
}

/// These change all the time, and each upload of one is whole.
bool is_log(const std::string& name) {
  return name.ends_with(".jsonl") || name.starts_with("nodes/") || name.contains("tfevents");
}

std::vector<std::string> checkpoint_files(const auto& stamps) {
  std::vector<std::string> names;
  for (const auto& [name, stamp] : stamps) {
    if (name.starts_with("checkpoints/")) names.push_back(name);
  }
  return names;
}

}  // namespace

Uploader::Uploader(S3Client client, fs::path from, S3Path to, Warn warn)
    : client_(std::move(client)),
      from_(std::move(from)),
      to_(std::move(to)),
      warn_(std::move(warn)),
      uploaded_(scan()),
      thread_([this](const std::stop_token& stop) { keep_up(stop); }) {}

Uploader::Stamps Uploader::scan() const {
  Stamps stamps;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(from_)) {
    const std::string name = entry.path().lexically_relative(from_);
    const bool is_uncommitted = name.starts_with("checkpoints/cut-") &&
                                !exists(from_ / (name.substr(0, name.find('.')) + ".manifest"));
    if (!name.contains(".draft") && name != "nodes.json" && name != RunFolder::kLockName &&
        !is_uncommitted && entry.is_regular_file())
      stamps[name] = entry.last_write_time();
  }
  return stamps;
}

/// S3 has no locks, so each start claims the next number, and the highest has the place.
void Uploader::require_turn() {
  const size_t own = std::ranges::count_if(
      uploaded_, [](const auto& entry) { return entry.first.starts_with("starts/"); });
  const auto start = [&](size_t number) { return to_ / fmt::format("starts/{:06}", number); };
  has_claimed_ = has_claimed_ || client_.create(start(own));
  if (!has_claimed_ || !client_.list(start(own + 1)).empty())
    throw std::system_error(EBUSY, std::generic_category(), "another run writes to " + to_.text());
}

void Uploader::upload(bool includes_logs) {
  const std::lock_guard lock(mutex_);
  Stamps now = scan();
  includes_logs |= now.contains(std::string(kSummary));
  // Mapped at once, since a run may prune them more quickly than they are uploaded.
  std::map<std::pair<int, std::string>, Buffer> changed;
  for (const auto& [name, stamp] : now) {
    if (!uploaded_.contains(name) || (uploaded_[name] != stamp && (includes_logs || !is_log(name))))
      changed[{rank_of(name), name}] = File(from_ / name, O_RDONLY).map(File::Access::read);
  }
  // A checkpoint that was committed or pruned during the scan may be there only in part.
  if (checkpoint_files(now) != checkpoint_files(scan())) return;

  if (!changed.empty()) require_turn();

  const auto remove_gone = [&](int rank) {
    for (auto entry = uploaded_.begin(); entry != uploaded_.end();) {
      const bool is_gone = rank_of(entry->first) == rank && !now.contains(entry->first);
      if (is_gone) client_.remove(to_ / entry->first);
      entry = is_gone ? uploaded_.erase(entry) : std::next(entry);
    }
  };
  remove_gone(2);
  for (const auto& [key, content] : changed) {
    client_.write(to_ / key.second, {&content, 1});
    uploaded_[key.second] = now[key.second];
  }
  remove_gone(1);
  remove_gone(0);
}

void Uploader::keep_up(const std::stop_token& stop) {
  bool has_warned = false;
  for (uint64_t round = 1;; ++round) {
    if (std::unique_lock lock(mutex_);
        never_.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); }))
      return;
    try {
      upload(round % kRoundsBetweenLogs == 0);
      has_warned = false;
    } catch (const StoreUnavailable& error) {
      if (!std::exchange(has_warned, true)) warn_(std::string(error.what()) + "; trying again");
    } catch (const std::system_error&) {
      // A file was pruned meanwhile, which the next round sees; or `finish` will report it.
      continue;
    }
  }
}

void Uploader::finish() {
  thread_ = {};
  upload();
}

}  // namespace troupe
