#pragma once

#include <troupe/actor.h>

#include <deque>
#include <optional>
#include <vector>

#include "runtime/core/clock.h"

namespace troupe {

/// An event for a user's actor.
struct Cue {
  enum class Kind : uint8_t { start, evaluation, progress, message, timer };

  Kind kind = Kind::start;
  std::string from;
  std::string text;
  Measurement measurement;
  /// If not 0, training waits for it. The messages that it sets off have one less.
  uint32_t holds = 0;
};

struct Timer {
  Duration left{};
  std::string tag;
};

struct SavedActor {
  std::string name;
  std::optional<std::string> state;  ///< Nothing until it has started.
  std::deque<Cue> mailbox;
  std::vector<Timer> timers;
  uint64_t evaluations_given = 0;  ///< How much of the job's series has reached its mailbox.
};

/// The users' actors, and what they have made of the job.
struct Steering {
  double rate_factor = 1;
  bool wants_stop = false;
  std::vector<SavedActor> actors;
};

}  // namespace troupe
