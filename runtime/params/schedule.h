#pragma once

#include <cstdint>

namespace troupe {

/// How the learning rate changes over a job. All positions are in epochs.
struct Schedule {
  enum class Decay : uint8_t { constant, cosine, linear, step };

  Decay decay = Decay::constant;
  double warmup = 0;  ///< The rate rises in a line from zero over this long. Then the decay starts.
  double final_factor = 0;  ///< Where `cosine` and `linear` end.
  double step_every = 1;
  double step_factor = 0.1;

  /// What the rate is multiplied by for the update that takes a job of `total` from `from` to `to`.
  double factor(double from, double to, double total) const;
};

}  // namespace troupe
