#include "runtime/roles/lease_book.h"

#include <algorithm>

namespace troupe {
namespace {

/// Work is late after this many times its usual length, and a little more for a busy machine.
constexpr int kLateFactor = 3;
constexpr Duration kLateMargin = std::chrono::milliseconds(50);
constexpr Duration kFirstGuess = std::chrono::seconds(3);
constexpr size_t kMaxDoublings = 4;

}  // namespace

LeaseBook::LeaseBook(const Rules& rules, uint64_t first_lease)
    : rules_(rules), first_lease_(first_lease), next_lease_(first_lease), applied_(first_lease) {}

void LeaseBook::add_worker(WorkerId worker) {
  if (holdings_.try_emplace(worker).second) hungry_.emplace(0, worker);
}

void LeaseBook::remove_worker(WorkerId worker) {
  for (const Lease& lease : leases_of(worker)) release(worker, {lease.is_evaluation, lease.index});
  holdings_.erase(worker);
  hungry_.erase({0, worker});
  changed_.erase(worker);
}

void LeaseBook::open_evaluation(uint64_t version, uint64_t units) {
  evaluated_version_ = version;
  units_to_give_ = {0, units};
}

std::vector<Lease> LeaseBook::leases_of(WorkerId worker) const {
  std::vector<Lease> leases;
  if (const auto found = holdings_.find(worker); found != holdings_.end()) {
    for (const Holding& holding : found->second) leases.push_back(holding.lease);
  }
  return leases;
}

/// All leases below this must be applied before `lease` starts.
uint64_t LeaseBook::version_for(uint64_t lease) const {
  switch (rules_.consistency) {
    case Consistency::async: break;
    case Consistency::sync: return std::max(lease - lease % rules_.step_leases, first_lease_);
    case Consistency::ssp: return lease - std::min(lease, rules_.slack * rules_.step_leases);
  }
  return 0;
}

void LeaseBook::grant(uint64_t barrier, Time now) {
  grant_again(now);
  while (!hungry_.empty()) {
    Key key;
    if (units_to_give_.count > 0) {
      key = {true, units_to_give_.first++};
      --units_to_give_.count;
      open_[key].version = evaluated_version_;
    } else if (next_lease_ < barrier && refused_twice_.empty() &&
               next_lease_ - applied_.size() < rules_.max_outstanding &&
               version_for(next_lease_) <= applied_.low_water()) {
      key = {false, next_lease_++};
      open_[key].version = version_for(key.second);
    } else {
      return;
    }
    give(hungry_.begin()->second, key, now);
  }
}

void LeaseBook::grant_again(Time now) {
  for (auto key = to_redo_.begin(); key != to_redo_.end() && !hungry_.empty();) {
    const Work& work = open_.at(*key);
    const auto taker = std::ranges::find_if(hungry_, [&](const auto& entry) {
      return !work.holders.contains(entry.second) &&
             (work.refused_from != entry.second || holdings_.size() == 1);
    });
    if (taker == hungry_.end()) {
      ++key;
      continue;
    }
    if (!work.refused_from) ++repeats_;
    give(taker->second, *key, now);
    key = to_redo_.erase(key);
  }
}

void LeaseBook::give(WorkerId worker, Key key, Time now) {
  Work& work = open_.at(key);
  work.holders.insert(worker);
  work.refused_from.reset();
  work.granted = now;
  const Holding holding{{++tickets_, key.first, key.second, work.version}, now};
  change_holdings(worker, [&](std::vector<Holding>& held) {
    held.insert(to_redo_.contains(key) ? held.begin() : held.end(), holding);
  });
}

void LeaseBook::release(WorkerId worker, Key key) {
  change_holdings(worker, [&](std::vector<Holding>& held) {
    std::erase_if(held, [&](const Holding& one) {
      return Key(one.lease.is_evaluation, one.lease.index) == key;
    });
  });
  Work& work = open_.at(key);
  work.holders.erase(worker);
  if (work.holders.empty()) to_redo_.insert(key);
}

void LeaseBook::change_holdings(WorkerId worker,
                                const std::function<void(std::vector<Holding>&)>& change) {
  std::vector<Holding>& held = holdings_.at(worker);
  hungry_.erase({held.size(), worker});
  change(held);
  if (held.size() < rules_.slots) hungry_.emplace(held.size(), worker);
  changed_.insert(worker);
}

bool LeaseBook::settle(WorkerId worker, const Outcome& outcome, Time now) {
  if (!holdings_.contains(worker)) return false;
  const std::vector<Holding>& held = holdings_.at(worker);
  const auto holding = std::ranges::find(held, outcome.lease.ticket,
                                         [](const Holding& one) { return one.lease.ticket; });
  if (holding == held.end()) return false;
  const Key key{holding->lease.is_evaluation, holding->lease.index};
  Work& work = open_.at(key);
  if (outcome.was_refused) {
    release(worker, key);
    work.refused_from = worker;
    work.granted = now;
    if (++work.refusals == 2) refused_twice_.insert(key);
    return true;
  }
  usual_[key.first ? 1 : 0].add(now - holding->granted);
  while (!work.holders.empty()) release(*work.holders.begin(), key);
  if (!key.first) applied_.insert(key.second);
  open_.erase(key);
  to_redo_.erase(key);
  refused_twice_.erase(key);
  return true;
}

void LeaseBook::expire(Time now) {
  for (auto& [key, work] : open_) {
    const Duration allowed =
        kLateFactor * usual_[key.first ? 1 : 0].value_or(kFirstGuess) + kLateMargin;
    // Each further copy waits longer, in case it is the work that is slow and not its holders.
    const size_t doublings = std::clamp<size_t>(work.holders.size(), 1, kMaxDoublings + 1) - 1;
    if (now - work.granted < allowed * (1 << doublings)) continue;
    work.refused_from.reset();
    to_redo_.insert(key);
  }
}

}  // namespace troupe
