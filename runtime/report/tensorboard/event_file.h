#pragma once

#include <functional>

#include "runtime/core/file.h"
#include "runtime/eval/metrics.h"

namespace troupe {

/// Writes a new TensorBoard event file. Each call is in the file when it returns. Errors are
/// std::system_error.
class EventWriter {
 public:
  EventWriter(const std::filesystem::path& folder, double wall_time);

  void add(int64_t step, double wall_time, const Metrics& scalars) const;
  /// Withdraws all that the folder holds from `step` on.
  void start_at(int64_t step, double wall_time) const;

 private:
  File file_;
};

struct EventListener {
  std::function<void(const std::string& tag, int64_t step, double value)> on_scalar;
  std::function<void(int64_t step)> on_start;
};

/// Passes over a last record that is not yet whole. Throws InputError if the file is damaged.
void read_events(const std::filesystem::path& file, const EventListener& listener);

}  // namespace troupe
