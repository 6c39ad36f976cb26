#include <cstring>

#include "runtime/cpu/stretches.h"

namespace troupe::cpu {

Kernel plan(const Constant& op, Site& /*site*/) {
  return [op](const Call& call) {
    std::memcpy(call.outputs[0], op.numbers.data(), op.numbers.size());
  };
}

Kernel plan(const Place& op, Site& site) {
  struct Copy {
    int64_t elements;
    Operand from;
    Operand to;
  };
  const TensorType& y = site.out(0);
  std::vector<Copy> copies;
  int64_t covered = 0;
  for (size_t i = 0; i < op.parts.size(); ++i) {
    const TensorType& part = site.in(i);
    copies.push_back(
        {part.size(), whole(part), {Strided(part.shape, op.parts[i], y.shape), y.dtype}});
    covered += part.size();
  }
  return [copies, team = site.team(), rooms = site.reserve_per_thread<float>(kStretch),
          gap_bytes = covered < y.size() ? y.bytes() : 0](const Call& call) {
    std::memset(call.outputs[0], 0, gap_bytes);
    for (size_t i = 0; i < copies.size(); ++i) {
      const Copy& copy = copies[i];
      for_each_stretch(team, copy.elements, [&](Part part, int64_t first, int64_t count) {
        const float* x =
            copy.from.load(team.target(), call.inputs[i], first, count, call.at(rooms, part.index));
        copy.to.store(team.target(), x, first, count, call.outputs[0]);
      });
    }
  };
}

}  // namespace troupe::cpu
