#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/buffer.h"

namespace troupe {

using Metrics = std::map<std::string, double>;

/// One evaluation of the model that held all leases below `lease`.
struct MetricPoint {
  uint64_t lease = 0;
  Metrics metrics;

  bool operator==(const MetricPoint&) const = default;
};

using Series = std::vector<MetricPoint>;

/// What one unit of an evaluation found.
struct Tally {
  uint64_t samples = 0;
  uint64_t judged = 0;  ///< Samples whose prediction can be right or wrong.
  uint64_t correct = 0;
  double loss_sum = 0;
  std::vector<double> sums;  ///< These two mean what the job's scoreboard takes them to.
  Buffer detail;
};

/// The detail of a classifier's tally has one for each sample.
struct Guess {
  uint32_t truth = 0;
  uint32_t guess = 0;

  auto operator<=>(const Guess&) const = default;
};

/// Turns the tallies of an evaluation into metrics. It gets them in unit order, so that the result
/// does not depend on who computed what.
class Scoreboard {
 public:
  virtual ~Scoreboard() = default;

  virtual void add(uint64_t unit, const Tally& tally) = 0;
  /// Of the units so far.
  virtual Metrics metrics() const = 0;
};

/// Gives `loss`, and `accuracy` if samples were judged.
class SampleScoreboard : public Scoreboard {
 public:
  void add(uint64_t unit, const Tally& tally) override;
  Metrics metrics() const override;

 private:
  Tally total_;
};

using MakeScoreboard = std::function<std::unique_ptr<Scoreboard>()>;

/// What the names of a validation split's metrics start with.
inline constexpr std::string_view kValidationPrefix = "val_";

/// The units from `test_units` on go to `validation`.
std::unique_ptr<Scoreboard> join_scoreboards(std::unique_ptr<Scoreboard> test, uint64_t test_units,
                                             std::unique_ptr<Scoreboard> validation);

/// Merges an evaluation's units, which may come in any order and more than once.
class Evaluation {
 public:
  explicit Evaluation(uint64_t units,
                      std::unique_ptr<Scoreboard> scoreboard = std::make_unique<SampleScoreboard>())
      : units_(units), scoreboard_(std::move(scoreboard)) {}

  /// Returns the tallies that could now be merged, in unit order.
  std::vector<Tally> add(uint64_t unit, Tally tally);
  double share_done() const { return static_cast<double>(merged_) / units_; }
  bool is_complete() const { return merged_ == units_; }
  Metrics metrics() const { return scoreboard_->metrics(); }

 private:
  uint64_t units_;
  std::unique_ptr<Scoreboard> scoreboard_;
  uint64_t merged_ = 0;
  std::map<uint64_t, Tally> early_;
};

/// Whether the metric is a count, which is shown without decimals.
bool is_count(std::string_view metric);
/// Whether `metric` has a name such as `accuracy` or `recall@10`, which always means a score.
bool is_standard_score(const std::string& metric);

/// The metric by which a job picks its model.
struct Objective {
  std::string metric;  ///< Empty if the job takes its last model.
  bool minimizes = false;

  bool is_better(double value, double other) const {
    return minimizes ? value < other : value > other;
  }
  /// How many evaluations have followed the best one.
  size_t count_since_best(const Series& series) const;
};

/// Throws RunError if a metric is NaN or infinite.
void require_finite(const Metrics& metrics);

}  // namespace troupe
