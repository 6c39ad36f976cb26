#include "runtime/eval/metrics.h"

#include <cmath>
#include <regex>

#include "runtime/core/error.h"

namespace troupe {
namespace {

class JoinedScoreboard final : public Scoreboard {
 public:
  JoinedScoreboard(std::unique_ptr<Scoreboard> test, uint64_t test_units,
                   std::unique_ptr<Scoreboard> validation)
      : test_(std::move(test)), test_units_(test_units), validation_(std::move(validation)) {}

  void add(uint64_t unit, const Tally& tally) override {
    unit < test_units_ ? test_->add(unit, tally) : validation_->add(unit - test_units_, tally);
  }

  Metrics metrics() const override {
    Metrics metrics = test_->metrics();
    for (const auto& [name, value] : validation_->metrics())
      metrics[std::string(kValidationPrefix) + name] = value;
    return metrics;
  }

 private:
  std::unique_ptr<Scoreboard> test_;
  uint64_t test_units_;
  std::unique_ptr<Scoreboard> validation_;
};

}  // namespace

void SampleScoreboard::add(uint64_t /*unit*/, const Tally& tally) {
  total_.samples += tally.samples;
  total_.judged += tally.judged;
  total_.correct += tally.correct;
  total_.loss_sum += tally.loss_sum;
}

Metrics SampleScoreboard::metrics() const {
  Metrics metrics;
  if (total_.samples > 0) metrics["loss"] = total_.loss_sum / total_.samples;
  if (total_.judged > 0) metrics["accuracy"] = static_cast<double>(total_.correct) / total_.judged;
  return metrics;
}

std::unique_ptr<Scoreboard> join_scoreboards(std::unique_ptr<Scoreboard> test, uint64_t test_units,
                                             std::unique_ptr<Scoreboard> validation) {
  return std::make_unique<JoinedScoreboard>(std::move(test), test_units, std::move(validation));
}

std::vector<Tally> Evaluation::add(uint64_t unit, Tally tally) {
  if (unit >= merged_) early_.insert(std::pair(unit, std::move(tally)));
  std::vector<Tally> merged;
  while (auto next = early_.extract(merged_)) {
    scoreboard_->add(merged_++, next.mapped());
    merged.push_back(std::move(next.mapped()));
  }
  return merged;
}

bool is_count(std::string_view metric) {
  return metric.starts_with("hits") || metric.ends_with("_items") || metric.ends_with("queries");
}

bool is_standard_score(const std::string& metric) {
  static const std::regex kPattern(
      R"((.*[_/.])?(acc|accuracy|auc|f1|precision|recall|ndcg|hit_rate|any_hit|hits)(@\d+)?)",
      std::regex::icase);
  constexpr size_t kMaxMatchedLength = 256;
  return metric.size() <= kMaxMatchedLength && std::regex_match(metric, kPattern);
}

size_t Objective::count_since_best(const Series& series) const {
  std::optional<double> best;
  size_t since = 0;
  for (const MetricPoint& point : series) {
    const auto found = point.metrics.find(metric);
    if (found == point.metrics.end()) continue;
    ++since;
    if (best && !is_better(found->second, *best)) continue;
    best = found->second;
    since = 0;
  }
  return since;
}

void require_finite(const Metrics& metrics) {
  for (const auto& [name, value] : metrics) {
    if (!std::isfinite(value))
      throw RunError(
          "the {} is {}: training has diverged, or that metric is undefined for this data", name,
          value);
  }
}

}  // namespace troupe
