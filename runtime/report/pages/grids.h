#pragma once

#include <span>

#include "runtime/report/run_record.h"

// The tables that the Markdown and the HTML report share. All their text is plain.
namespace troupe {

using Runs = std::span<const RunRecord>;

struct Grid {
  using Row = std::vector<std::string>;

  std::string title;
  Row head;
  std::vector<Row> rows;
};

inline constexpr const char* kPassed = "✓ passed";
inline constexpr const char* kFailed = "✗ failed";

/// Of several runs, these three start with the run's label.
Grid checks_grid(Runs runs);
Grid roles_grid(Runs runs);
Grid nodes_grid(Runs runs);
/// A column for each run.
Grid results_grid(Runs runs);
/// Of several runs, only the settings in which they differ.
Grid settings_grid(Runs runs);

std::string metric_text(const std::string& name, double value);
/// As "checks failed".
std::string state_text(const RunRecord& run);
/// When it started, and from which commit.
std::string origin_text(const RunRecord& run);

}  // namespace troupe
