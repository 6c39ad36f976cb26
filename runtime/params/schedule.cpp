#include "runtime/params/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace troupe {

double Schedule::factor(double from, double to, double total) const {
  if (from < warmup) return std::min(to / warmup, 1.0);
  const double progress = (from - warmup) / (total - warmup);
  switch (decay) {
    case Decay::constant: break;
    case Decay::cosine:
      return std::lerp(final_factor, 1.0, (1 + std::cos(std::numbers::pi * progress)) / 2);
    case Decay::linear: return std::lerp(1.0, final_factor, progress);
    // The nudge keeps 0.3 / 0.1 from counting as two steps.
    case Decay::step: return std::pow(step_factor, std::floor(from / step_every + 1e-9));
  }
  return 1;
}

}  // namespace troupe
