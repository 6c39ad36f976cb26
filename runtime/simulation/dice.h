#pragma once

#include "runtime/core/random.h"

namespace troupe {

/// The one source of chance in a simulation.
class Dice {
 public:
  explicit Dice(uint64_t seed, uint32_t substream = 0)
      : stream_(seed, Purpose::simulation, substream) {}

  double unit() { return to_unit(word()); }
  uint32_t below(uint32_t bound) { return to_below(word(), bound); }
  bool chance(double probability) { return probability > 0 && unit() < probability; }

 private:
  uint32_t word() { return stream_.at(position_++)[0]; }

  RandomStream stream_;
  uint64_t position_ = 0;
};

}  // namespace troupe
