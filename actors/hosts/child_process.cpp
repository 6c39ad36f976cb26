#include "actors/hosts/child_process.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "runtime/core/error.h"

namespace troupe {

std::string ChildProcess::Ending::text() const {
  if (signal == 0) return fmt::format("exited with status {}", exit_status);
  return fmt::format("was ended by signal {} ({})", signal, strsignal(signal));
}

ChildProcess::ChildProcess(ChildCommand command) {
  std::vector<char*> pointers{program_invocation_name};
  for (std::string& argument : command.arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  std::vector<char*> variables;
  variables.reserve(command.variables.size());
  for (std::string& variable : command.variables) variables.push_back(variable.data());
  for (char** own = environ; *own != nullptr; ++own) variables.push_back(*own);
  variables.push_back(nullptr);
  // This path still leads to the running program after an upgrade has replaced its file.
  if (const int error = posix_spawn(&pid_, "/proc/self/exe", nullptr, nullptr, pointers.data(),
                                    variables.data())) {
    throw RunError("cannot start a process: {}", std::strerror(error));
  }
}

ChildProcess::~ChildProcess() {
  if (ending_) return;
  send(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void ChildProcess::send(int signal) const {
  if (!ending_) kill(pid_, signal);
}

const std::optional<ChildProcess::Ending>& ChildProcess::poll() {
  int status = 0;
  while (!ending_ && waitpid(pid_, &status, WNOHANG | WUNTRACED | WCONTINUED) == pid_) {
    is_suspended_ = WIFSTOPPED(status);
    if (WIFEXITED(status)) ending_ = {.exit_status = WEXITSTATUS(status)};
    if (WIFSIGNALED(status)) ending_ = {.signal = WTERMSIG(status)};
  }
  return ending_;
}

void die_with_parent(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Otherwise `ps` and `top` would call it "exe".
  prctl(PR_SET_NAME, program_invocation_short_name);
  if (getppid() != parent) throw RunError("the process that started this one has gone");
}

}  // namespace troupe
