#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe {

/// How one size of cluster did in a simulation.
struct SizingRow {
  int workers = 0;
  int shards = 0;
  double samples_per_second = 0;
  double useful_share = 0;
  uint32_t median_staleness = 0;
  uint32_t high_staleness = 0;  ///< The 99th percentile.
  std::string bottleneck;
};

/// The head of a Markdown table, and one of its rows.
std::string sizing_table_head();
std::string sizing_table_row(const SizingRow& row);

/// An SVG of throughput and staleness against workers, with a line for each number of shards.
std::string sizing_plot(const std::vector<SizingRow>& rows);

}  // namespace troupe
