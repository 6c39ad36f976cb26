#include "runtime/report/pages/grids.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "runtime/text/display.h"

namespace troupe {
namespace {

/// A grid with the rows that `add_rows` gives for each run.
template <class AddRows>
Grid for_each_run(Runs runs, Grid grid, const AddRows& add_rows) {
  if (runs.size() > 1) grid.head.insert(grid.head.begin(), "Run");
  for (const RunRecord& run : runs) {
    add_rows(run, [&](Grid::Row row) {
      if (runs.size() > 1) row.insert(row.begin(), run.label);
      grid.rows.push_back(std::move(row));
    });
  }
  return grid;
}

Grid side_by_side(Runs runs, std::string title, std::string corner) {
  Grid grid{std::move(title), {std::move(corner)}};
  for (const RunRecord& run : runs) grid.head.push_back(runs.size() > 1 ? run.label : "Value");
  return grid;
}

template <class TextOf>
void add_row(Grid& grid, Runs runs, const std::string& name, const TextOf& text_of) {
  Grid::Row& row = grid.rows.emplace_back(1, name);
  for (const RunRecord& run : runs) row.push_back(text_of(run));
}

std::string gpus_of(const RunRecord::Node& node) {
  return node.gpu_count == 0 ? "" : fmt::format("{} × {}", node.gpu_count, node.gpu);
}

std::string joined(const std::set<std::string>& texts) {
  return fmt::to_string(fmt::join(texts, "; "));
}

/// Drops the columns in which no row has anything.
Grid compact(Grid grid) {
  for (size_t column = grid.head.size(); column-- > 0;) {
    if (!std::ranges::all_of(grid.rows, [&](const Grid::Row& row) { return row[column].empty(); }))
      continue;
    grid.head.erase(grid.head.begin() + column);
    for (Grid::Row& row : grid.rows) row.erase(row.begin() + column);
  }
  return grid;
}

}  // namespace

std::string metric_text(const std::string& name, double value) {
  return is_count(name) ? count_text(value) : fmt::format("{:.4f}", value);
}

std::string state_text(const RunRecord& run) {
  return run.state == "checks_failed" ? "checks failed" : run.state;
}

std::string origin_text(const RunRecord& run) {
  std::vector<std::string> parts;
  if (run.started_at > 0) {
    parts.push_back(absl::FormatTime("%Y-%m-%d %H:%M UTC", absl::FromUnixSeconds(run.started_at),
                                     absl::UTCTimeZone()));
  }
  if (!run.nodes.empty() && !run.nodes[0].commit.empty()) {
    const RunRecord::Node& node = run.nodes[0];
    parts.push_back(fmt::format("commit {:.12}{}{}", node.commit, node.remote.empty() ? "" : " of ",
                                node.remote));
  }
  if (!run.model_digest.empty()) parts.push_back("model " + run.model_digest);
  return fmt::to_string(fmt::join(parts, " · "));
}

Grid checks_grid(Runs runs) {
  const auto add_rows = [](const RunRecord& run, const auto& add) {
    for (const RunRecord::CheckRow& check : run.checks) {
      add({check.metric, check.aggregate, check.value ? fmt::format("{:.6f}", *check.value) : "",
           check.passed ? kPassed : kFailed, check.summary});
    }
  };
  return for_each_run(runs, {"Checks", {"Metric", "Aggregate", "Value", "Success", "Summary"}},
                      add_rows);
}

Grid roles_grid(Runs runs) {
  const auto add_rows = [](const RunRecord& run, const auto& add) {
    for (const RunRecord::RoleRow& role : run.roles) {
      std::set<std::string> machines;
      std::set<std::string> containers;
      std::string command;
      for (const RunRecord::Node& node : run.nodes) {
        if (!std::ranges::contains(node.roles, role.name)) continue;
        machines.insert(node.gpu_count > 0 ? gpus_of(node)
                                           : fmt::format("{} CPUs", node.cpu_count));
        containers.insert(node.container);
        if (command.empty()) command = node.command;
      }
      add({role.name, std::to_string(role.count), joined(machines), role.parameters, command,
           joined(containers)});
    }
  };
  return compact(for_each_run(
      runs, {"Roles", {"Role", "Count", "Machine type", "Parameters", "Command", "Container"}},
      add_rows));
}

Grid nodes_grid(Runs runs) {
  const auto add_rows = [](const RunRecord& run, const auto& add) {
    for (const RunRecord::Node& node : run.nodes) {
      add({node.name, node.state, node.host, std::to_string(node.cpu_count), node.cpu_model,
           size_text(node.memory_bytes), gpus_of(node), node.gpu_serials, node.gpu_driver,
           node.system});
    }
  };
  return compact(for_each_run(runs,
                              {"Environment",
                               {"Node", "State", "Hostname", "CPU count", "CPU model",
                                "Host memory", "GPUs", "GPU serials", "GPU driver", "System"}},
                              add_rows));
}

Grid results_grid(Runs runs) {
  Grid grid = side_by_side(runs, "Results", "Result");
  if (runs.size() > 1) add_row(grid, runs, "state", state_text);
  if (std::ranges::any_of(runs, [](const RunRecord& run) { return run.best_epoch.has_value(); })) {
    add_row(grid, runs, "best epoch, kept", [](const RunRecord& run) {
      return run.best_epoch ? fmt::format("{:.4g}", *run.best_epoch) : "";
    });
  }
  // In this order, recall@5 comes before recall@10.
  const auto is_before = [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  };
  std::map<std::string, double, decltype(is_before)> all;
  for (const RunRecord& run : runs) all.insert(run.metrics.begin(), run.metrics.end());
  for (const auto& entry : all) {
    add_row(grid, runs, entry.first, [&name = entry.first](const RunRecord& run) {
      return run.metrics.contains(name) ? metric_text(name, run.metrics.at(name)) : "";
    });
  }
  if (std::ranges::none_of(runs, [](const RunRecord& run) { return run.train_seconds > 0; }))
    return grid;
  add_row(grid, runs, "samples", [](const RunRecord& run) {
    return run.train_seconds > 0 ? count_text(run.samples) : "";
  });
  add_row(grid, runs, "training time", [](const RunRecord& run) {
    return run.train_seconds > 0 ? fmt::format("{:.1f} s", run.train_seconds) : "";
  });
  add_row(grid, runs, "samples a second", [](const RunRecord& run) {
    return run.train_seconds > 0 ? count_text(run.samples / run.train_seconds) : "";
  });
  add_row(grid, runs, "recoveries",
          [](const RunRecord& run) { return std::to_string(run.recoveries); });
  return grid;
}

Grid settings_grid(Runs runs) {
  Grid grid = side_by_side(runs, runs.size() > 1 ? "Settings that differ" : "Settings", "Setting");
  std::map<std::string, std::string> all;
  for (const RunRecord& run : runs) all.insert(run.settings.begin(), run.settings.end());
  for (const auto& entry : all) {
    add_row(grid, runs, entry.first, [&key = entry.first](const RunRecord& run) {
      return run.settings.contains(key) ? run.settings.at(key) : "(not set)";
    });
    const Grid::Row& row = grid.rows.back();
    if (runs.size() > 1 && std::count(row.begin() + 1, row.end(), row[1]) == std::ssize(runs))
      grid.rows.pop_back();
  }
  return grid;
}

}  // namespace troupe
