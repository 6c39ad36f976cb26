#include "runtime/report/pages/plots.h"

#include <fmt/core.h>

#include <charconv>
#include <set>

namespace troupe {
namespace {

using Mark = Chart::Mark;
using Points = std::vector<std::pair<double, double>>;

/// Beyond this, a chart shows the first few.
constexpr size_t kMostLines = 64;

Points curve_of(const std::vector<RunRecord::Point>& series, const std::string& metric) {
  Points points;
  for (const RunRecord::Point& point : series) {
    if (point.metrics.contains(metric)) points.emplace_back(point.epoch, point.metrics.at(metric));
  }
  return points;
}

/// "recall@20" is recall at 20. Any other metric is at 0.
std::pair<std::string, int> split_at_k(const std::string& metric) {
  const size_t at = metric.find('@');
  int k = 0;
  if (at != metric.npos) std::from_chars(&metric[at + 1], metric.data() + metric.size(), k);
  return {metric.substr(0, at), k};
}

Chart metric_chart(Runs runs, const std::string& metric) {
  Chart chart{.title = metric, .x_label = "epoch", .starts_at_zero = metric == "loss"};
  for (const RunRecord& run : runs) {
    const Points test = curve_of(run.evaluations, metric);
    if (runs.size() > 1) {
      chart.lines.push_back({run.label, test, chart.lines.size(), Mark::dots});
      continue;
    }
    chart.lines = {
        {"training", curve_of(run.training, metric), 5},
        {"validation", curve_of(run.evaluations, std::string(kValidationPrefix) + metric), 1,
         Mark::dots},
        {"test", test, 0, Mark::dots}};
  }
  return chart;
}

std::vector<Chart> charts_by_k(Runs runs) {
  std::map<std::string, Chart> charts;
  for (size_t index = 0; index < runs.size(); ++index) {
    std::map<std::string, Points> families;
    for (const auto& [name, value] : runs[index].metrics) {
      const auto [family, k] = split_at_k(name);
      if (k > 0 && !is_count(name) && !name.starts_with(kValidationPrefix))
        families[family].emplace_back(k, value);
    }
    for (auto& [family, points] : families) {
      std::ranges::sort(points);
      const std::string title = runs.size() > 1 ? family + " by K" : "Hit rate by K";
      Chart& chart =
          charts.try_emplace(title, Chart{.title = title, .x_label = "K", .has_log_x = true})
              .first->second;
      chart.lines.push_back({runs.size() > 1 ? runs[index].label : family, points,
                             runs.size() > 1 ? index : chart.lines.size(), Mark::dots});
    }
  }
  std::vector<Chart> list;
  list.reserve(charts.size());
  for (auto& entry : charts) list.push_back(std::move(entry.second));
  return list;
}

/// Points of training are merged, since one may hold only a few batches of each worker.
Chart worker_chart(const RunRecord& run) {
  constexpr size_t kPoints = 40;
  std::map<int, Points> workers;
  for (const RunRecord::Point& point : run.training) {
    for (const auto& entry : point.worker_rates) workers.try_emplace(entry.first);
  }
  Chart chart{"Samples a second, by worker", "epoch"};
  const size_t group = run.training.size() / kPoints + 1;
  for (auto& [worker, points] : workers) {
    double samples = 0;
    double seconds = 0;
    for (size_t i = 0; i < run.training.size(); ++i) {
      const RunRecord::Point& point = run.training[i];
      if (point.worker_rates.contains(worker))
        samples += point.worker_rates.at(worker) * point.seconds;
      seconds += point.seconds;
      if ((run.training.size() - 1 - i) % group != 0) continue;
      points.emplace_back(point.epoch, samples / seconds);
      samples = seconds = 0;
    }
    chart.lines.push_back({fmt::format("worker {}", worker), points, chart.lines.size()});
    if (chart.lines.size() == kMostLines) break;
  }
  return chart;
}

template <class Measure>
Chart usage_chart(Runs runs, const char* title, const Measure& measure) {
  Chart chart{title, "seconds"};
  for (const RunRecord& run : runs) {
    for (const RunRecord::Node& node : run.nodes) {
      if (chart.lines.size() == kMostLines) break;
      Points points;
      for (const RunRecord::Usage& usage : node.usage)
        points.emplace_back(std::max(usage.time - run.started_at, 0.0), measure(usage));
      const std::string prefix =
          runs.size() > 1 ? run.label + (run.nodes.size() > 1 ? ": " : "") : "";
      chart.lines.push_back(
          {prefix + (run.nodes.size() > 1 ? node.name : ""), points, chart.lines.size()});
    }
  }
  return chart;
}

}  // namespace

std::vector<Chart> learning_charts(Runs runs) {
  std::set<std::string> metrics;
  int largest_k = 0;
  for (const RunRecord& run : runs) {
    if (!run.training.empty()) metrics.insert("loss");
    for (const auto& [name, value] : run.metrics) {
      largest_k = std::max(largest_k, split_at_k(name).second);
      if (!is_count(name) && !name.starts_with(kValidationPrefix) && !run.evaluations.empty() &&
          run.evaluations.back().epoch > 0)
        metrics.insert(name);
    }
  }
  std::vector<Chart> charts;
  for (const std::string& metric : metrics) {
    if (const int k = split_at_k(metric).second; k == 0 || k == largest_k)
      charts.push_back(metric_chart(runs, metric));
  }
  if (runs.size() > 1) {
    Chart& chart = charts.emplace_back(Chart{"training loss", "epoch"});
    for (const RunRecord& run : runs)
      chart.lines.push_back({run.label, curve_of(run.training, "loss"), chart.lines.size()});
  }
  charts.append_range(charts_by_k(runs));
  return charts;
}

std::vector<Chart> speed_charts(Runs runs) {
  Chart rate{"Samples a second", "epoch"};
  Chart staleness{"Staleness, in % of all pushes",
                  "pushes applied since the worker read the parameters"};
  for (const RunRecord& run : runs) {
    const std::string name = runs.size() > 1 ? run.label : "";
    const size_t colour = rate.lines.size();
    rate.lines.push_back({name, curve_of(run.training, "samples_per_second"), colour});
    double pushes = 0;
    for (const auto& entry : run.staleness) pushes += entry.second;
    Points shares;
    for (const auto& [age, count] : run.staleness) shares.emplace_back(age, 100 * count / pushes);
    staleness.lines.push_back({name, shares, colour, runs.size() > 1 ? Mark::dots : Mark::bars});
  }
  return {runs.size() > 1 ? rate : worker_chart(runs[0]), staleness};
}

std::vector<Chart> usage_charts(Runs runs) {
  using Usage = RunRecord::Usage;
  return {usage_chart(runs, "CPU, in cores", [](const Usage& usage) { return usage.cores; }),
          usage_chart(runs, "Memory, in MiB",
                      [](const Usage& usage) { return usage.memory_bytes / 0x1p20; }),
          usage_chart(runs, "The host's network, in MiB a second",
                      [](const Usage& usage) { return usage.network_bytes_per_second / 0x1p20; }),
          usage_chart(runs, "The host's GPUs, in % busy",
                      [](const Usage& usage) { return usage.gpu_percent.value_or(NAN); })};
}

}  // namespace troupe
