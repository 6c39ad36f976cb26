#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/graph/updates/update_rule.h"
#include "runtime/params/layout.h"

namespace troupe {

/// Parameters or their gradients, all of them or one shard's share, as they travel.
struct Values {
  DType wire = DType::f32;
  PerSegment<Buffer> segments;

  Array operator[](Segment segment) const { return {wire_type(segment, wire), segments[segment]}; }
};

/// Plane 0 of a segment is its values; the optimizer's states follow.
struct Plane {
  Segment segment = kWeights;
  int index = 0;

  bool operator==(const Plane&) const = default;
};

inline int plane_count(Segment segment, int optimizer_states) {
  return 1 + (segment == kStatistics ? 0 : optimizer_states);
}

/// A run of one plane, as f32 in host memory.
struct Stretch {
  Plane plane;
  size_t first = 0;
  Buffer numbers;

  Range range() const { return {first, numbers.as<float>().size()}; }
};

/// Fills a stretch, which starts as zeros.
using StretchSource = std::function<void(const Stretch&)>;

}  // namespace troupe
