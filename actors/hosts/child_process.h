#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace troupe {

struct ChildCommand {
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  ///< As "NAME=value". They come before our own.
};

/// A copy of this program. Destroying the object kills and reaps it.
class ChildProcess {
 public:
  struct Ending {
    int exit_status = 0;
    int signal = 0;  ///< The one that killed it, if any did.

    std::string text() const;
  };

  explicit ChildProcess(ChildCommand command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  void send(int signal) const;
  /// Learns what has become of it, without waiting.
  const std::optional<Ending>& poll();
  bool is_suspended() const { return is_suspended_; }

 private:
  pid_t pid_ = 0;
  std::optional<Ending> ending_;
  bool is_suspended_ = false;
};

/// Has this process killed when its parent dies. Throws RunError if `parent` already has.
void die_with_parent(pid_t parent);

}  // namespace troupe
