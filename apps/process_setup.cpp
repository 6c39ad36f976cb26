#include "apps/process_setup.h"

#include <malloc.h>
#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

namespace troupe {
namespace {

/// `timeout` and some launchers signal the process and then its whole group.
constexpr auto kEcho = std::chrono::milliseconds(200);

/// Each pair of a worker and a shard takes several.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// ZeroMQ allocates each frame that it receives. By default glibc gives such large blocks back to
/// the kernel, and every page of the next frame then faults.
void keep_freed_memory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

[[noreturn]] void watch(const sigset_t& signals, Interruption& interruption, Process process) {
  std::chrono::steady_clock::time_point last;
  for (;;) {
    int signal = 0;
    sigwait(&signals, &signal);
    const auto now = std::chrono::steady_clock::now();
    if (interruption.signal == 0) {
      interruption.signal = signal;
    } else if (process == Process::child || now - last < kEcho) {
      continue;
    } else if (interruption.is_urgent.exchange(true)) {
      std::_Exit(3);
    }
    last = now;
  }
}

}  // namespace

std::shared_ptr<const Interruption> set_up_process(Process process) {
  allow_many_descriptors();
  if (process != Process::main) keep_freed_memory();
  // A closed pipe or a file size limit is an error to handle, not a reason to lose the work.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Whoever started us may have had it ignored, and then children could not be waited for.
  std::signal(SIGCHLD, SIG_DFL);

  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // A closed terminal interrupts the job, unless `nohup` said otherwise.
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  auto interruption = std::make_shared<Interruption>();
  std::thread([=] { watch(signals, *interruption, process); }).detach();
  return interruption;
}

}  // namespace troupe
