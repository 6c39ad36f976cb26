#pragma once

#include <optional>
#include <utility>

#include "runtime/net/messages.h"

namespace troupe {

/// Cuts a worker's time into spans, from its first lease on.
class PhaseLog {
 public:
  void enter(Phase phase, Time now) {
    if (open_ ? open_->phase == phase : phase == Phase::wait) return;
    if (open_ && now > open_->start)
      closed_.push_back({open_->phase, open_->start, now - open_->start});
    open_ = {phase, now};
  }

  std::vector<Span> take_closed() { return std::exchange(closed_, {}); }

 private:
  std::optional<Span> open_;
  std::vector<Span> closed_;
};

}  // namespace troupe
