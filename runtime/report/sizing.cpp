#include "runtime/report/sizing.h"

#include <fmt/core.h>

#include <map>

#include "runtime/report/pages/chart.h"

namespace troupe {
namespace {

template <class Value>
std::string panel(const std::vector<SizingRow>& rows, const char* title, Value SizingRow::* value) {
  std::map<int, std::map<double, double>> by_shards;
  for (const SizingRow& row : rows) by_shards[row.shards][row.workers] = row.*value;
  Chart chart{.title = title, .x_label = "workers", .has_log_x = true};
  for (const auto& [shards, points] : by_shards) {
    chart.lines.push_back({fmt::format("{} shard{}", shards, shards == 1 ? "" : "s"),
                           {points.begin(), points.end()},
                           chart.lines.size(),
                           Chart::Mark::dots});
  }
  return chart.drawing();
}

}  // namespace

std::string sizing_table_head() {
  return "| workers | shards |  samples/s | useful | staleness: median, 99% | bottleneck |\n"
         "|--------:|-------:|-----------:|-------:|-----------------------:|------------|\n";
}

std::string sizing_table_row(const SizingRow& row) {
  return fmt::format("| {:7} | {:6} | {:10.0f} | {:5.0f}% | {:>22} | {} |\n", row.workers,
                     row.shards, row.samples_per_second, 100 * row.useful_share,
                     fmt::format("{}, {}", row.median_staleness, row.high_staleness),
                     row.bottleneck);
}

std::string sizing_plot(const std::vector<SizingRow>& rows) {
  return fmt::format(
      R"svg(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" color="#222">
<rect width="100%" height="100%" fill="white"/>
<g transform="translate(10 10)">{}</g>
<g transform="translate({} 10)">{}</g>
</svg>
)svg",
      2 * Chart::kWidth + 40, Chart::kHeight + 20,
      panel(rows, "samples a second", &SizingRow::samples_per_second), Chart::kWidth + 30,
      panel(rows, "staleness, 99th percentile", &SizingRow::high_staleness));
}

}  // namespace troupe
