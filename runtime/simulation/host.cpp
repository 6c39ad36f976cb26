#include "runtime/simulation/host.h"

#include <utility>

namespace troupe {

std::function<void()> Host::freeze(const std::shared_ptr<Host>& host) {
  ++host->freezes_;
  return [host] {
    if (--host->freezes_ > 0) return;
    for (const auto& action : std::exchange(host->backlog_, {})) action();
  };
}

void Host::shut_down() {
  is_up_ = false;
  backlog_.clear();
}

}  // namespace troupe
