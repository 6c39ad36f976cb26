#pragma once

#include <condition_variable>
#include <thread>

#include "runtime/report/run_folder.h"

namespace troupe {

/// Keeps each process's metadata and samples of its usage in the run's folder, on a thread of its
/// own. Any thread may call it. A file error costs only the record.
class Monitor {
 public:
  /// `project` is where to look for a git repository.
  Monitor(const RunFolder& folder, std::filesystem::path project);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  /// Without `finish`, the run counts as failed.
  ~Monitor() { finish(3); }

  /// From now on, samples this process of this machine, which hosts these nodes.
  void watch(const std::vector<NodeName>& nodes, pid_t process);
  /// Takes what a Probe on another host found. Returns whether that node's facts are known.
  bool hear(NodeName name, uint64_t life, const std::string& facts, const std::string& usage);
  /// Gives all processes that are still there the state that goes with the job's exit status.
  void finish(int exit_status);
  /// Leaves the records to the run that has taken the folder over.
  void abandon();

 private:
  struct Process {
    std::vector<NodeName> nodes;
    uint64_t life = 0;  ///< On this machine, the process id.
    bool is_local = false;
    std::string facts;
    std::string usage;  ///< The newest sample, until it is written.
    double started_at = 0;
    double heard_at = 0;
    double logged_at = 0;
  };

  void keep_up(const std::stop_token& stop);
  std::vector<Process> take_news(const class Probe& probe);
  void write(const Process& process, bool is_last) const;

  std::filesystem::path folder_;
  std::filesystem::path project_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_newcomer_ = false;
  std::map<NodeName, Process> processes_;
  std::optional<int> exit_status_;
  std::jthread thread_;
};

}  // namespace troupe
