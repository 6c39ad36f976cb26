#pragma once

#include <troupe/extensions.h>

#pragma GCC visibility push(default)

namespace troupe {

/// Runs Troupe's command line, and returns its exit status. Call it from `main` before any thread
/// has started: it takes over SIGINT and SIGTERM, and may start this program again as a child.
int main(int argc, char** argv, const Extensions& extensions = {});

/// The arguments of `troupe run`.
struct RunRequest {
  std::string job_file;
  std::string job_text;  ///< YAML, in place of a file. Paths start from the current folder.
  std::vector<std::string> overrides;  ///< As "train.epochs=3".
  std::string out;
  std::string mode = "threads";
  bool resume = false;
};

struct RunResult {
  int exit_status = 0;  ///< As that of `troupe run`.
  std::string error;    ///< With a status of 2 or 3.
  std::string folder;   ///< The rest is empty if the job could not start.
  std::string model_digest;
  uint64_t samples = 0;
  std::map<std::string, double> metrics;
  std::vector<std::map<std::string, double>> evaluations;
};

/// Runs a job to its end, and leaves signals alone. Several threads may each run one. In
/// `processes` mode the program is started again for each node, and its first call of `run` becomes
/// that node and never returns, so that call must have the same extensions.
RunResult run(const RunRequest& request, const Extensions& extensions = {});

}  // namespace troupe

#pragma GCC visibility pop
