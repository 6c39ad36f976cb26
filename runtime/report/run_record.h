#pragma once

#include "runtime/report/run_folder.h"

namespace troupe {

/// What a run's folder says, for reports. Whatever it lacks is left empty.
struct RunRecord {
  /// Throws InputError unless this is the folder of a run.
  static RunRecord read(const RunFolder& folder);

  struct CheckRow {
    std::string metric;
    std::string aggregate;
    std::optional<double> value;
    bool passed = false;
    std::string summary;
  };
  struct Point {
    double epoch = 0;
    Metrics metrics;
    double seconds = 0;  ///< These two are of training, since the point before.
    std::map<int, double> worker_rates;
  };
  struct Event {
    double time = 0;
    double epoch = 0;
    bool is_warning = false;
    std::string text;
  };
  struct RoleRow {
    std::string name;
    int count = 0;
    std::string parameters;
  };
  struct Usage {
    double time = 0;
    double cores = 0;  ///< These two are means since the sample before.
    double network_bytes_per_second = 0;
    double memory_bytes = 0;
    std::optional<double> gpu_percent;  ///< The mean over the host's.
  };
  struct Node {
    std::string name;
    std::vector<std::string> roles;
    std::string state, host, system, command, container, commit, remote;
    std::string cpu_model, gpu, gpu_serials, gpu_driver;
    int cpu_count = 0;
    int gpu_count = 0;
    double memory_bytes = 0;
    std::vector<Usage> usage;
  };

  bool has_finished() const { return state == "succeeded" || state == "checks_failed"; }
  void set_checks(const std::vector<Verdict>& verdicts);
  /// The evaluations, with that of the run's model last.
  Series series() const;

  std::string label;  ///< Tells it from other runs.
  std::string name;
  std::string description;
  /// As in the summary. Without one, "running" or "killed".
  std::string state;
  std::string error;
  std::string model_digest;
  double started_at = 0;
  double samples = 0;
  double train_seconds = 0;
  int recoveries = 0;
  std::optional<double> best_epoch;
  Metrics metrics;
  std::vector<CheckRow> checks;

  std::vector<Point> evaluations;
  std::vector<Point> training;
  std::map<Guess, uint64_t> confusion;  ///< Of the run's model.
  std::vector<Event> events;
  std::vector<std::pair<std::string, double>> worker_seconds;
  std::map<int, double> staleness;
  std::map<std::string, double> extra_leases;

  std::map<std::string, std::string> settings;
  std::vector<RoleRow> roles;
  std::vector<Node> nodes;
};

}  // namespace troupe
