#pragma once

#include <gmock/gmock.h>
#include <sys/types.h>

#include <chrono>
#include <nlohmann/json_fwd.hpp>

#include "tests/support/small_job.h"

namespace troupe::testing {

using Words = std::vector<std::string>;

/// The troupe program, in a process group of its own. Its output is the events that tests wait for.
class Command {
 public:
  explicit Command(Words arguments, const std::string& program = TROUPE_PROGRAM);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();

  /// Reads on until `text` appears. Throws if the output ends, or the deadline passes, before that.
  void wait_for(const std::string& text);
  /// Reads to the end, which comes when no process of the job is left. Returns the exit status.
  int finish();

  pid_t pid() const { return pid_; }
  const std::string& output() const { return output_; }

 private:
  bool read_more();

  std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + std::chrono::minutes(3);
  pid_t pid_ = 0;
  int pipe_ = -1;
  std::string output_;
  size_t seen_ = 0;
  bool is_reaped_ = false;
};

/// Runs the small job, or another in `job_file`. A word with `=` in it is a setting.
class SmallJob : public ::testing::Test {
 protected:
  Words arguments(const std::string& out, const Words& options) const;
  /// Leaves the output in `said`, and returns the exit status.
  int run(const std::string& out, const Words& options = {});

  /// The same for any command.
  int troupe(const Words& words);

  std::filesystem::path path(const std::string& name) const { return folder.path() / name; }
  nlohmann::json summary(const std::string& out) const;
  /// Runs the job, which must succeed, into a new folder.
  nlohmann::json summary_of(const Words& options);
  /// The names and contents of all files below a folder.
  std::map<std::string, std::string> contents(const std::string& out) const;

  std::string program = TROUPE_PROGRAM;
  ScratchFolder folder;
  std::filesystem::path job_file = write_small_job(folder);
  std::string said;

 private:
  int runs_ = 0;
};

}  // namespace troupe::testing
