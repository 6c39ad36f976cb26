#pragma once

#include <troupe/metric.h>

#include "runtime/eval/metrics.h"

namespace troupe {

/// A job's `eval.metrics`. They keep their sums in those of a Tally.
class UsersMetrics {
 public:
  void add_metric(std::string name, std::shared_ptr<const Metric> metric);
  std::vector<std::string> names() const;
  /// nullopt if `name`, with or without the validation prefix, is none of these metrics.
  std::optional<Metric::Direction> find_direction(const std::string& name) const;

  void add(std::span<const float> scores, std::span<const float> labels, Tally& tally) const;
  /// Gives these metrics beside those of `others`.
  std::unique_ptr<Scoreboard> scoreboard(std::unique_ptr<Scoreboard> others) const;

 private:
  class Board;
  struct Entry {
    std::string name;
    std::string who;
    std::shared_ptr<const Metric> metric;
    size_t first = 0;
    size_t count = 0;
  };

  std::vector<Entry> entries_;
  size_t sum_count_ = 1;  ///< The first counts the samples.
};

}  // namespace troupe
