#pragma once

#include <atomic>

namespace troupe {

/// A request to stop a job early. Any thread may make it; the job's host looks with each tick.
struct Interruption {
  std::atomic<int> signal = 0;
  std::atomic<bool> is_urgent = false;  ///< Do not wait for a checkpoint.
};

}  // namespace troupe
