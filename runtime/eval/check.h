#pragma once

#include <array>
#include <limits>
#include <string_view>

#include "runtime/eval/metrics.h"

namespace troupe {

enum class Aggregate : uint8_t { last, mean, median, min, max, stddev, var };
inline constexpr std::array kAggregateNames{"last", "mean",   "median", "min",
                                            "max",  "stddev", "var"};

/// A bound on a metric's series of evaluations.
struct Check {
  std::string metric;
  Aggregate aggregate = Aggregate::last;
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  std::optional<int> decimals;  ///< If the value is rounded before it is compared.
  bool rounds_up = false;
  bool passes_if_missing = false;
  bool is_bare_number = false;  ///< Whether the target was written without `..`.

  std::string name;    ///< The metric as it was written, as "tensorflow:loss".
  std::string target;  ///< For people, as "in 0.99..1.0" or "at least 0.9".
  std::string origin;

  const char* aggregate_name() const { return kAggregateNames.at(static_cast<size_t>(aggregate)); }
  /// As "median accuracy in 0.99..1.0".
  std::string text() const;
};

struct Verdict {
  Check check;
  std::optional<double> value;  ///< Nothing if the metric was never measured.

  bool passed() const {
    return value ? *value >= check.least && *value <= check.most : check.passes_if_missing;
  }
  /// Why it passed or failed.
  std::string summary() const;
};

/// A bare number is a lower bound. Throws InputError for one whose metric is not known to be better
/// when it is higher, since that check would pass for every bad model.
void require_unambiguous_targets(const std::vector<Check>& checks);

Verdict judge(const Check& check, std::vector<double> values);
std::vector<Verdict> judge(const std::vector<Check>& checks, const Series& series);

}  // namespace troupe
