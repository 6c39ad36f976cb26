#include "runtime/eval/users_metrics.h"

#include <algorithm>

#include "runtime/core/users_code.h"

namespace troupe {

class UsersMetrics::Board final : public Scoreboard {
 public:
  Board(UsersMetrics users, std::unique_ptr<Scoreboard> others)
      : users_(std::move(users)), others_(std::move(others)), sums_(users_.sum_count_) {}

  void add(uint64_t unit, const Tally& tally) override {
    others_->add(unit, tally);
    if (tally.sums.size() == sums_.size())
      std::ranges::transform(sums_, tally.sums, sums_.begin(), std::plus());
  }

  Metrics metrics() const override {
    Metrics metrics = others_->metrics();
    if (sums_[0] == 0) return metrics;
    for (const Entry& entry : users_.entries_) {
      metrics[entry.name] = call_user(entry.who, [&] {
        return entry.metric->value(std::span(sums_).subspan(entry.first, entry.count), sums_[0]);
      });
    }
    return metrics;
  }

 private:
  UsersMetrics users_;
  std::unique_ptr<Scoreboard> others_;
  std::vector<double> sums_;
};

void UsersMetrics::add_metric(std::string name, std::shared_ptr<const Metric> metric) {
  constexpr size_t kMostSums = 100'000;
  const std::string who = fmt::format("the metric `{}`", name);
  const size_t count = metric->sum_count();
  if (count < 1 || count > kMostSums)
    throw InputError("{} must have from 1 to {} sums", who, kMostSums);
  entries_.push_back({std::move(name), who, std::move(metric), sum_count_, count});
  sum_count_ += count;
}

std::vector<std::string> UsersMetrics::names() const {
  std::vector<std::string> names(entries_.size());
  std::ranges::transform(entries_, names.begin(), &Entry::name);
  return names;
}

std::optional<Metric::Direction> UsersMetrics::find_direction(const std::string& name) const {
  for (const std::string_view prefix : {std::string_view(), kValidationPrefix}) {
    for (const Entry& entry : entries_) {
      if (name == std::string(prefix) + entry.name)
        return call_user(entry.who, [&] { return entry.metric->get_direction(); });
    }
  }
  return {};
}

void UsersMetrics::add(std::span<const float> scores, std::span<const float> labels,
                       Tally& tally) const {
  if (entries_.empty()) return;
  tally.sums.resize(sum_count_);
  ++tally.sums[0];
  for (const Entry& entry : entries_)
    call_user(entry.who, [&] {
      entry.metric->add(scores, labels, std::span(tally.sums).subspan(entry.first, entry.count));
    });
}

std::unique_ptr<Scoreboard> UsersMetrics::scoreboard(std::unique_ptr<Scoreboard> others) const {
  return entries_.empty() ? std::move(others) : std::make_unique<Board>(*this, std::move(others));
}

}  // namespace troupe
