#include "tests/apps/command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

namespace troupe::testing {

Command::Command(Words arguments, const std::string& program) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  pipe_ = ends[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // The tests themselves may run under nohup.
  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  arguments.insert(arguments.begin(), program);
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  const int error =
      posix_spawn(&pid_, program.c_str(), &actions, &attributes, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) throw std::runtime_error("cannot start " + program);
}

Command::~Command() {
  if (!is_reaped_) {
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(pipe_);
}

bool Command::read_more() {
  pollfd readable{pipe_, POLLIN, 0};
  const auto left = std::chrono::duration_cast<std::chrono::milliseconds>(
      deadline_ - std::chrono::steady_clock::now());
  if (left.count() <= 0 || poll(&readable, 1, left.count()) != 1)
    throw std::runtime_error("troupe hangs after:\n" + output_.substr(seen_, 4000));
  std::array<char, 4096> chunk{};
  const ssize_t count = read(pipe_, chunk.data(), chunk.size());
  output_.append(chunk.data(), std::max<ssize_t>(count, 0));
  return count > 0;
}

void Command::wait_for(const std::string& text) {
  while (output_.find(text, seen_) == std::string::npos) {
    if (!read_more()) throw std::runtime_error("troupe never said `" + text + "` in:\n" + output_);
  }
  seen_ = output_.find(text, seen_) + text.size();
}

int Command::finish() {
  while (read_more()) continue;
  int status = 0;
  is_reaped_ = waitpid(pid_, &status, 0) == pid_;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

Words SmallJob::arguments(const std::string& out, const Words& options) const {
  Words words{"run", job_file, "--out", path(out)};
  for (const std::string& option : options) {
    if (option.contains('=')) words.emplace_back("--set");
    words.push_back(option);
  }
  return words;
}

int SmallJob::run(const std::string& out, const Words& options) {
  return troupe(arguments(out, options));
}

int SmallJob::troupe(const Words& words) {
  Command command(words, program);
  const int status = command.finish();
  said = command.output();
  return status;
}

nlohmann::json SmallJob::summary(const std::string& out) const {
  return nlohmann::json::parse(read_text(path(out) / "summary.json"));
}

nlohmann::json SmallJob::summary_of(const Words& options) {
  const std::string out = "run" + std::to_string(++runs_);
  EXPECT_EQ(run(out, options), 0) << said;
  return summary(out);
}

std::map<std::string, std::string> SmallJob::contents(const std::string& out) const {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path(out))) {
    if (entry.is_regular_file()) files[entry.path()] = read_text(entry);
  }
  return files;
}

}  // namespace troupe::testing
