#include "runtime/eval/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/core/error.h"

namespace troupe {
namespace {

double aggregate_of(Aggregate aggregate, std::vector<double> values) {
  const double last = values.back();
  if (aggregate == Aggregate::last) return last;
  // Another program's series may hold NaN, which no aggregate should hide.
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return NAN;
  std::ranges::sort(values);
  const double mean = std::reduce(values.begin(), values.end()) / values.size();
  double variance = 0;
  for (const double value : values) variance += (value - mean) * (value - mean) / values.size();
  switch (aggregate) {
    case Aggregate::last: break;
    case Aggregate::mean: return mean;
    case Aggregate::median:
      return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
    case Aggregate::min: return values.front();
    case Aggregate::max: return values.back();
    case Aggregate::stddev: return std::sqrt(variance);
    case Aggregate::var: return variance;
  }
  return last;
}

double rounded(double value, int decimals, bool up) {
  const double scale = std::pow(10, decimals);
  // 0.29 * 100 falls just short of 29, and must not become 0.28.
  const double nearest = std::round(value * scale);
  if (nearest / scale == value) return value;
  return (up ? std::ceil(value * scale) : std::floor(value * scale)) / scale;
}

}  // namespace

std::string Check::text() const { return fmt::format("{} {} {}", aggregate_name(), name, target); }

std::string Verdict::summary() const {
  if (!value) return fmt::format("not found, which {}", passed() ? "is allowed" : "is a failure");
  if (passed()) return check.target;
  if (std::isnan(*value)) return "not a number";
  return *value < check.least ? fmt::format("below the least allowed, {}", check.least)
                              : fmt::format("above the most allowed, {}", check.most);
}

void require_unambiguous_targets(const std::vector<Check>& checks) {
  for (const Check& check : checks) {
    const bool is_spread =
        check.aggregate == Aggregate::stddev || check.aggregate == Aggregate::var;
    if (!check.is_bare_number || (!is_spread && is_standard_score(check.metric))) continue;
    throw InputError(
        "{0}: the target of `{1}` is ambiguous; write ..{2} for at most {2}, or {2}.. for at least "
        "{2}",
        check.origin, check.name, check.least);
  }
}

Verdict judge(const Check& check, std::vector<double> values) {
  if (values.empty()) return {check};
  const double value = aggregate_of(check.aggregate, std::move(values));
  return {check, check.decimals ? rounded(value, *check.decimals, check.rounds_up) : value};
}

std::vector<Verdict> judge(const std::vector<Check>& checks, const Series& series) {
  std::vector<Verdict> verdicts;
  for (const Check& check : checks) {
    std::vector<double> values;
    for (const MetricPoint& point : series) {
      if (point.metrics.contains(check.metric)) values.push_back(point.metrics.at(check.metric));
    }
    verdicts.push_back(judge(check, std::move(values)));
  }
  return verdicts;
}

}  // namespace troupe
