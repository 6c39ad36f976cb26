#pragma once

#include <optional>

#include "runtime/core/clock.h"

namespace troupe {

/// A moving mean of how long something takes.
class UsualTime {
 public:
  void add(Duration sample) { mean_ = mean_ ? *mean_ + (sample - *mean_) / 8 : sample; }
  Duration value_or(Duration guess) const { return mean_.value_or(guess); }

 private:
  std::optional<Duration> mean_;
};

}  // namespace troupe
