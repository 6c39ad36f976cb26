#pragma once

#include <filesystem>

#include "runtime/core/file.h"
#include "runtime/job/job.h"
#include "runtime/report/result.h"

namespace troupe {

struct LiveNode {
  NodeName name;
  pid_t pid;
};

/// The files of one run.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  /// A job's name as that of a folder, and the same with the time.
  static std::string plain_name(const std::string& job_name);
  static std::string dated_name(const std::string& job_name);
  /// Creates a folder under `runs/`, named after the job and the time.
  static RunFolder fresh(const std::string& job_name);

  static constexpr const char* kLockName = "run.lock";

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path job_file() const { return path_ / "job.resolved.yaml"; }
  std::filesystem::path format_file() const { return path_ / "run-format"; }
  std::filesystem::path summary_file() const { return path_ / "summary.json"; }
  std::filesystem::path checkpoints() const { return path_ / "checkpoints"; }
  std::filesystem::path timeline_file() const { return path_ / "timeline.json"; }
  std::filesystem::path nodes_file() const { return path_ / "nodes.json"; }
  /// Has a folder for each process, with its metadata and its use of the machine.
  std::filesystem::path node_records() const { return path_ / "nodes"; }
  std::filesystem::path metrics_file() const { return path_ / "metrics.jsonl"; }
  std::filesystem::path details_file() const { return path_ / "details.tsv"; }
  std::filesystem::path catalogue() const { return path_ / "catalogue"; }
  /// The ONNX model that the run started from, without which its checkpoints mean nothing.
  std::filesystem::path onnx_file() const { return path_ / "model.source.onnx"; }
  /// That of the run that this one was warm-started from.
  std::filesystem::path inherited_catalogue() const { return path_ / "catalogue.inherited"; }

  bool holds_a_run() const;
  /// Throws InputError if a later release wrote the run.
  int read_format() const;
  /// Throws InputError if the directory holds no run, but has a file that a run would write.
  void require_no_foreign_files() const;
  /// Throws InputError if the run failed. `option_name` is the option that skips this check.
  void require_not_failed(std::string_view option_name) const;
  /// These two throw InputError if this is not the folder of a run.
  void require_run() const;
  Job read_job(const Extensions& extensions, const std::vector<std::string>& overrides = {}) const;
  /// Creates the folder, and keeps this host's other commands out for as long as the result lives.
  /// Throws InputError if it cannot be written or is in use.
  std::unique_ptr<File> lock() const;
  /// The same for runs on all hosts: NFS shares only the locks of regular files. The result is null
  /// if the file system has no locks.
  std::unique_ptr<File> lock_across_hosts() const;

  /// Makes `to` a copy of the catalogue `from`, or removes it if `from` is empty. Throws InputError
  /// if `to` holds anything but an intact catalogue.
  static void keep_catalogue(const std::filesystem::path& from, const std::filesystem::path& to);
  /// Records the job, and withdraws the summary of an earlier attempt at it.
  void begin(const Job& job) const;
  void write_summary(const Job& job, const Plan& plan, const JobResult& result) const;
  /// Whether the summary is that of a job that ran to its end.
  bool has_final_summary() const;
  /// The evaluations that the summary lists, without their places.
  Series summarized_series() const;

  void write_nodes(const std::vector<LiveNode>& nodes) const;

 private:
  std::filesystem::path path_;
};

/// The path if there is anything at it, and else an empty one.
std::filesystem::path if_present(const std::filesystem::path& path);

}  // namespace troupe
