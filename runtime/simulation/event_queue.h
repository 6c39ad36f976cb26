#pragma once

#include <functional>
#include <vector>

#include "runtime/core/clock.h"

namespace troupe {

/// Virtual time, which jumps from one event to the next. Events of one instant keep their order.
class EventQueue final : public Clock {
 public:
  using Action = std::function<void()>;

  Time now() const override { return now_; }
  void after(Duration delay, Action action);
  /// Returns false if there is none.
  bool run_next();
  void clear();

 private:
  /// The heap moves these about, so the actions lie elsewhere.
  struct Event {
    Time time;
    uint64_t sequence;
    size_t slot;

    bool operator>(const Event& other) const {
      return time != other.time ? time > other.time : sequence > other.sequence;
    }
  };

  Time now_{};
  uint64_t scheduled_ = 0;
  std::vector<Event> heap_;
  std::vector<Action> actions_;
  std::vector<size_t> free_slots_;
};

}  // namespace troupe
