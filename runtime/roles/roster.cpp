#include "runtime/roles/roster.h"

#include <algorithm>

namespace troupe {
namespace {

constexpr Duration kWorkerSilence = std::chrono::milliseconds(1500);

}  // namespace

WorkerRoster::Entry* WorkerRoster::hear(const Address& from, uint32_t generation,
                                        const WorkerStatus& status) {
  const auto [id, is_new] = ids_.try_emplace(from, next_id_);
  if (is_new)
    entries_.emplace(next_id_++, Entry{id->second, from, Patience(kWorkerSilence), status.index});
  Entry& entry = entries_.at(id->second);
  if (status.sequence <= entry.sequence) return nullptr;
  entry.sequence = status.sequence;
  entry.generation = generation;
  entry.is_ready = !status.device.empty();
  entry.silence.renew();
  return &entry;
}

std::vector<WorkerRoster::Entry> WorkerRoster::remove_silent() {
  std::vector<Entry> silent;
  for (auto& [id, entry] : entries_) {
    if (entry.silence.runs_out()) silent.push_back(entry);
  }
  for (const Entry& entry : silent) {
    entries_.erase(entry.id);
    ids_.erase(entry.address);
  }
  return silent;
}

int WorkerRoster::ready_count() const {
  return std::ranges::count_if(entries_, [](const auto& entry) { return entry.second.is_ready; });
}

bool ShardRoster::hear(const Address& from, uint32_t index) {
  const Address before = std::exchange(addresses_.at(index), from);
  return !before.empty() && before != from;
}

void ShardRoster::record(const ShardStatus& status) {
  std::optional<ShardStatus>& known = statuses_.at(status.index);
  if (!known || (status.cut_taken >= known->cut_taken && status.cut_written >= known->cut_written))
    known = status;
}

std::optional<int> ShardRoster::first_behind(uint32_t cut) const {
  for (int shard = 0; shard < std::ssize(statuses_); ++shard) {
    if (!statuses_[shard] || statuses_[shard]->cut_taken < cut) return shard;
  }
  return {};
}

bool ShardRoster::any(bool ShardStatus::* flag) const {
  return std::ranges::any_of(statuses_,
                             [&](const auto& status) { return status && (*status).*flag; });
}

std::vector<ShardStatus> ShardRoster::all_written(uint32_t cut) const {
  std::vector<ShardStatus> written;
  for (const std::optional<ShardStatus>& status : statuses_) {
    if (!status || status->cut_written != cut) return {};
    written.push_back(*status);
  }
  return written;
}

}  // namespace troupe
