#include "runtime/report/run_record.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include "runtime/report/json_files.h"
#include "runtime/text/display.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using Confusion = std::map<Guess, uint64_t>;

/// A heartbeat on S3 may be this old while its run lives.
constexpr double kLongestSilenceSeconds = 60;

std::string text_of(const Json& value) {
  if (value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Metrics metrics_in(const Json& object) {
  Metrics metrics;
  for (const auto& [name, value] : object.items())
    metrics[name] = value.is_number() ? value.get<double>() : NAN;
  return metrics;
}

void read_roles(const Json& roles, RunRecord& run) {
  run.roles.clear();
  for (const auto& [name, role] : roles.items()) {
    std::vector<std::string> parameters;
    for (const auto& [key, value] : role.items()) {
      if (key != "count") parameters.push_back(key + " " + text_of(value));
    }
    run.roles.push_back({name, role.at("count"), fmt::to_string(fmt::join(parameters, ", "))});
  }
}

/// Returns the confusion matrices, by epoch.
std::map<double, Confusion> read_history(const fs::path& file, RunRecord& run) {
  std::map<double, Confusion> confusions;
  for_each_line(file, [&](const Json& line) {
    const std::string kind = line.value("kind", "");
    const double epoch = line.value("epoch", 0.0);
    const double time = line.value("time", 0.0);
    if (run.started_at == 0) run.started_at = time;
    if (kind == "job") {
      read_roles(line.at("roles"), run);
    } else if (kind == "start") {
      for (auto* points : {&run.training, &run.evaluations})
        std::erase_if(*points, [&](const RunRecord::Point& point) { return point.epoch > epoch; });
      run.recoveries = line.at("generation").get<int>() - 1;
    } else if (kind == "train") {
      run.training.push_back({epoch, metrics_in(line.at("metrics")), line.at("seconds")});
      for (const auto& [worker, rate] : line.at("workers").items())
        run.training.back().worker_rates[std::stoi(worker)] = rate;
    } else if (kind == "eval") {
      if (!run.evaluations.empty() && run.evaluations.back().epoch == epoch)
        run.evaluations.pop_back();
      run.evaluations.push_back({epoch, metrics_in(line.at("metrics"))});
      Confusion& confusion = confusions[epoch] = {};
      for (const Json& cell : line.value("confusion", Json::array()))
        confusion[{cell.at(0), cell.at(1)}] = cell.at(2);
    } else if (line.contains("text")) {
      run.events.push_back({time, epoch, kind == "warning", line["text"]});
    }
  });
  if (!run.evaluations.empty()) run.metrics = run.evaluations.back().metrics;
  return confusions;
}

void read_summary(Json summary, RunRecord& run) {
  run.state = summary.at("state");
  run.error = text_of(summary["error"]);
  if (!run.settings.contains("hit_rate.metric"))
    run.model_digest = text_of(summary["model_digest"]);
  run.samples = summary.at("samples");
  run.train_seconds = summary.at("train_seconds");
  run.recoveries = summary.at("recoveries");
  run.metrics = metrics_in(summary.at("metrics"));
  if (summary.contains("best")) run.best_epoch = summary["best"].at("epoch").get<double>();
  run.evaluations.clear();
  for (const Json& point : summary["evaluations"])
    run.evaluations.push_back({point.at("epoch"), metrics_in(point.at("metrics"))});
  for (Json& check : summary["checks"]) {
    run.checks.push_back(
        {check.value("metric", text_of(check["check"])), text_of(check["aggregate"]),
         check["value"].is_number() ? std::optional(check["value"].get<double>()) : std::nullopt,
         check.at("passed"), text_of(check["summary"])});
  }
  Json& work = summary["work"];
  for (const auto& [phase, seconds] : work["worker_seconds"].items())
    run.worker_seconds.emplace_back(phase, seconds.get<double>());
  for (const auto& [age, count] : work["staleness"].items()) run.staleness[std::stoi(age)] = count;
  for (const std::string kind : {"refused", "repeated", "redone"}) {
    if (const Json& count = work[kind + "_leases"]; count > 0) run.extra_leases[kind] = count;
  }
}

std::vector<RunRecord::Usage> read_usage(const fs::path& file) {
  std::vector<RunRecord::Usage> series;
  Json before;
  for_each_line(file, [&](const Json& now) {
    const auto growth = [&](const char* key) {
      return now.value(key, 0.0) - before.value(key, 0.0);
    };
    const bool is_same_process =
        !before.is_null() && growth("pid") == 0 && growth("cpu_seconds") >= 0;
    // The kernel counts CPU time in hundredths of a second.
    if (is_same_process && growth("time") < 0.1) return;
    if (is_same_process) {
      const double seconds = growth("time");
      const double traffic = growth("network_received_bytes") + growth("network_sent_bytes");
      series.push_back({now.at("time"), growth("cpu_seconds") / seconds,
                        std::max(traffic, 0.0) / seconds, now.value("memory_bytes", 0.0)});
      for (const Json& gpu : now.value("gpus", Json::array())) {
        auto& percent = series.back().gpu_percent;
        percent = percent.value_or(0) + gpu.value("busy_percent", 0.0) / now["gpus"].size();
      }
    }
    before = now;
  });
  return series;
}

RunRecord::Node read_node(const fs::path& folder, Json metadata) {
  RunRecord::Node node{.state = text_of(metadata["state"]),
                       .host = text_of(metadata["host"]),
                       .system = text_of(metadata["os"]),
                       .command = fs::path(text_of(metadata["program"])).filename(),
                       .container = text_of(metadata["docker"]),
                       .commit = text_of(metadata["git"]["commit"]),
                       .remote = text_of(metadata["git"]["remote"]),
                       .cpu_model = text_of(metadata["cpu_model"]),
                       .gpu = text_of(metadata["gpu"]),
                       .gpu_driver = text_of(metadata["gpu_driver"]),
                       .cpu_count = metadata.value("cpu_count_logical", 0),
                       .gpu_count = metadata.value("gpu_count", 0),
                       .memory_bytes = metadata["memory"].value("total", 0.0) * 0x1p30,
                       .usage = read_usage(folder / "usage.jsonl")};
  const std::vector<std::string> names = metadata.at("nodes");
  node.name = names.size() > 1 ? "all nodes" : names.at(0);
  for (const std::string& name : names) node.roles.push_back(name.substr(0, name.find(' ')));
  for (const std::string word : metadata["args"]) {
    const bool is_plain =
        !word.empty() && word.find_first_of(" \t\n'\"\\$`<>|&;(){}[]*?!#~") == word.npos;
    node.command += " " + (is_plain ? word : shell_word(word));
  }
  for (Json& gpu : metadata["gpu_devices"])
    node.gpu_serials += (node.gpu_serials.empty() ? "" : " ") + text_of(gpu["serial"]);
  absl::Time heartbeat;
  absl::ParseTime("%Y-%m-%dT%H:%M:%E*S", text_of(metadata["heartbeatAt"]), &heartbeat, nullptr);
  if (node.state == "running" &&
      unix_time() - absl::ToUnixSeconds(heartbeat) > kLongestSilenceSeconds)
    node.state = "crashed";
  return node;
}

void read_nodes(const RunFolder& folder, RunRecord& run) {
  std::map<std::pair<std::string, int>, RunRecord::Node> nodes;
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(folder.node_records(), ignored)) {
    if (const Json metadata = read_object(entry / "metadata.json"); metadata.contains("nodes"))
      nodes[{metadata.at("role"), metadata.at("index")}] = read_node(entry, metadata);
  }
  for (auto& entry : nodes) run.nodes.push_back(std::move(entry.second));
}

}  // namespace

RunRecord RunRecord::read(const RunFolder& folder) try {
  folder.require_run();
  RunRecord run;
  flatten(load_document(folder.job_file()), "", run.settings);
  std::erase_if(run.settings, [](const auto& setting) {
    return setting.first.ends_with("connection.user_name");
  });
  run.label = run.name = run.settings["name"];
  if (run.settings.contains("description")) run.description = run.settings["description"];
  auto confusions = read_history(folder.metrics_file(), run);
  read_nodes(folder, run);
  if (exists(folder.summary_file())) {
    read_summary(read_object(folder.summary_file()), run);
  } else {
    run.state = !run.nodes.empty() && run.nodes[0].state == "running" ? "running" : "killed";
  }
  if (!run.evaluations.empty())
    run.confusion = confusions[run.best_epoch.value_or(run.evaluations.back().epoch)];
  return run;
} catch (const Json::exception& error) {
  throw InputError("the records in {} are malformed: {}", folder.path().string(), error.what());
}

void RunRecord::set_checks(const std::vector<Verdict>& verdicts) {
  checks.clear();
  for (const Verdict& verdict : verdicts) {
    checks.push_back({verdict.check.name, verdict.check.aggregate_name(), verdict.value,
                      verdict.passed(), verdict.summary()});
  }
  if (has_finished())
    state = std::ranges::all_of(verdicts, &Verdict::passed) ? "succeeded" : "checks_failed";
}

Series RunRecord::series() const {
  Series series;
  for (const Point& point : evaluations) {
    if (point.epoch != best_epoch) series.push_back({0, point.metrics});
  }
  if (series.size() < evaluations.size()) series.push_back({0, metrics});
  return series;
}

}  // namespace troupe
