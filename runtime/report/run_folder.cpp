#include "runtime/report/run_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <fstream>

#include "runtime/records/array_folder.h"
#include "runtime/report/json_files.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameLength = 64;

void make_writable(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), R_OK | W_OK) != 0)
    error.assign(errno, std::generic_category());
  if (error)
    throw InputError("cannot write to the folder {}: {}", folder.string(), error.message());
}

/// A catalogue's checksum proves that Troupe wrote all of it.
void remove_catalogue(const fs::path& catalogue) {
  if (!is_path_taken(catalogue)) return;
  const auto is_array = [](const fs::directory_entry& entry) {
    return entry.is_regular_file() && entry.path().extension() == ".npy" &&
           !entry.path().filename().string().starts_with('.') &&
           !entry.path().filename().string().starts_with('_');
  };
  try {
    if (!std::ranges::all_of(fs::directory_iterator(catalogue), is_array))
      throw InputError("it holds other files than Troupe's arrays");
    if (!is_empty(catalogue)) ArrayFolder(catalogue).verify();
  } catch (const std::runtime_error& error) {
    throw InputError("cannot replace {}: {}; move it away, or choose another --out",
                     catalogue.string(), error.what());
  }
  // The rename is atomic, so a crash leaves no partial catalogue.
  const fs::path removed = make_draft_path(catalogue);
  fs::rename(catalogue, removed);
  fs::remove_all(removed);
}

Json describe_work(const WorkStats& work, int workers) {
  Json json{{"worker_seconds", Json::object()},      {"useful_share", work.useful_share(workers)},
            {"refused_leases", work.refused_leases}, {"repeated_leases", work.repeated_leases},
            {"redone_leases", work.redone_leases},   {"staleness", Json::object()}};
  for (size_t phase = 0; phase < kPhaseNames.size(); ++phase) {
    json["worker_seconds"][kPhaseNames[phase]] = to_seconds(work.phases[phase]);
  }
  for (const auto& [value, count] : work.staleness)
    json["staleness"][std::to_string(value)] = count;
  return json;
}

}  // namespace

std::string RunFolder::plain_name(const std::string& job_name) {
  std::string name = job_name.substr(0, kMaxNameLength);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return name;
}

std::string RunFolder::dated_name(const std::string& job_name) {
  return fmt::format("{}-{:%Y%m%d-%H%M%S}", plain_name(job_name),
                     fmt::localtime(std::time(nullptr)));
}

RunFolder RunFolder::fresh(const std::string& job_name) {
  const std::string stem = "runs/" + dated_name(job_name);
  for (int attempt = 1;; ++attempt) {
    const fs::path path = attempt == 1 ? stem : fmt::format("{}-{}", stem, attempt);
    std::error_code error;
    if (fs::create_directories(path, error)) return RunFolder(path);
    if (error)
      throw InputError("cannot create {}: {}; name a folder with --out", path.string(),
                       error.message());
  }
}

bool RunFolder::holds_a_run() const { return exists(job_file()) && is_directory(checkpoints()); }

int RunFolder::read_format() const {
  if (!exists(format_file())) return 1;
  int format = 0;
  std::ifstream(format_file()) >> format;
  if (format < 1 || format > kRunFormat) {
    throw InputError("{} must hold a number from 1 to {}; a later release may have written the run",
                     format_file().string(), kRunFormat);
  }
  return format;
}

void RunFolder::require_no_foreign_files() const {
  if (holds_a_run()) return;
  for (const fs::path& entry : {job_file(), format_file(), summary_file(), checkpoints(),
                                timeline_file(), nodes_file(), node_records(), details_file(),
                                metrics_file(), onnx_file(), catalogue(), inherited_catalogue()}) {
    // A start that was killed at once leaves an empty checkpoint directory.
    std::error_code ignored;
    if (!is_path_taken(entry) || (is_directory(entry) && is_empty(entry, ignored))) continue;
    throw InputError(
        "{} is not the directory of a run, and a run would overwrite its {}; choose another --out",
        path_.string(), entry.filename().string());
  }
}

void RunFolder::require_not_failed(std::string_view option_name) const {
  Json summary = read_object(summary_file());
  if (summary["state"] != "failed") return;
  throw InputError(
      "the run in {} failed, so its model is incomplete: {}. Resume the run, or use its last "
      "checkpoint with {}",
      path_.string(), summary["error"].dump(), option_name);
}

void RunFolder::require_run() const {
  if (exists(job_file())) return;
  throw InputError("{} is not the folder of a run: it has no {}", path_.string(),
                   job_file().filename().string());
}

Job RunFolder::read_job(const Extensions& extensions,
                        const std::vector<std::string>& overrides) const {
  require_run();
  Job job = troupe::read_job(job_file(), overrides, extensions);
  if (!job.onnx_file.empty() && exists(onnx_file())) job.onnx_file = onnx_file();
  job.set_run_format(read_format());
  return job;
}

std::unique_ptr<File> RunFolder::lock() const {
  make_writable(path_);
  auto folder = std::make_unique<File>(path_, O_RDONLY);
  if (folder->try_lock() == File::Lock::busy)
    throw InputError("{} is in use by a job that is still running", path_.string());
  return folder;
}

std::unique_ptr<File> RunFolder::lock_across_hosts() const {
  auto file = std::make_unique<File>(path_ / kLockName, O_RDWR | O_CREAT);
  const File::Lock lock = file->try_lock();
  if (lock == File::Lock::busy)
    throw InputError("{} is in use by a job that is still running", path_.string());
  return lock == File::Lock::taken ? std::move(file) : nullptr;
}

std::filesystem::path if_present(const fs::path& path) {
  std::error_code ignored;
  return exists(path, ignored) ? path : fs::path();
}

void RunFolder::keep_catalogue(const fs::path& from, const fs::path& to) {
  remove_catalogue(to);
  if (from.empty()) return;
  const fs::path draft = make_draft_path(to);
  fs::copy(from, draft);
  sync_folder(draft);
  fs::rename(draft, to);
}

void RunFolder::begin(const Job& job) const {
  make_writable(checkpoints());
  fs::remove(summary_file());
  replace_file(job_file(), job.resolved_text);
  replace_file(format_file(), fmt::format("{}\n", job.run_format));
}

void RunFolder::write_summary(const Job& job, const Plan& plan, const JobResult& result) const {
  Json json{{"name", job.name},
            {"state", result.state()},
            {"samples", result.samples},
            {"train_seconds", result.train_seconds},
            {"samples_per_second", result.samples_per_second()},
            {"recoveries", result.recoveries},
            {"model_digest", result.model_digest},
            {"metrics", describe(result.metrics())},
            {"evaluations", Json::array()},
            {"checks", Json::array()},
            {"work", describe_work(result.work, job.cluster.workers)}};
  for (const auto& [lease, metrics] : result.series) {
    json["evaluations"].push_back(
        {{"epoch", plan.epochs_before(lease)}, {"metrics", describe(metrics)}});
  }
  for (const Verdict& verdict : result.verdicts) {
    json["checks"].push_back({{"check", verdict.check.text()},
                              {"metric", verdict.check.name},
                              {"aggregate", verdict.check.aggregate_name()},
                              {"value", verdict.value.value_or(NAN)},
                              {"passed", verdict.passed()},
                              {"summary", verdict.summary()}});
  }
  if (result.best) {
    json["best"] = {{"epoch", plan.epochs_before(result.best->lease)},
                    {"checkpoint", result.best->checkpoint}};
  }
  if (!result.rows.empty()) json["rows"] = result.rows;
  if (result.failure) json["error"] = result.failure->message;
  if (!result.trace_hash.empty()) json["trace_hash"] = result.trace_hash;
  replace_file(summary_file(), to_text(json));
}

bool RunFolder::has_final_summary() const {
  const Json state = read_object(summary_file())["state"];
  return state == "succeeded" || state == "checks_failed";
}

Series RunFolder::summarized_series() const try {
  const Json evaluations = read_object(summary_file())["evaluations"];
  Series series;
  for (const Json& point : evaluations) series.push_back({0, point.at("metrics").get<Metrics>()});
  return series;
} catch (const Json::exception&) {
  throw InputError("the evaluations in {} are malformed", summary_file().string());
}

void RunFolder::write_nodes(const std::vector<LiveNode>& nodes) const {
  Json json = Json::array();
  for (const auto& [name, pid] : nodes)
    json.push_back({{"role", name.role_name()}, {"index", name.index}, {"pid", pid}});
  post_file(nodes_file(), json);
}

}  // namespace troupe
