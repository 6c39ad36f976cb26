#pragma once

#include "runtime/cpu/kernel.h"
#include "runtime/cpu/simd/routines.h"

namespace troupe::cpu {

/// Each thread's scratch for Lists.
class ListRoom {
 public:
  ListRoom(Site& site, Words words, int64_t lists, int64_t entries)
      : words_(words),
        starts_(site.reserve_per_thread<int32_t>(lists + 1)),
        offsets_(site.reserve_per_thread<int32_t>(entries + kMostLanes)),
        numbers_(site.reserve_per_thread<std::byte>((entries + kMostLanes) * number_bytes(words))) {
  }

  Lists at(const Call& call, int part) const {
    return {words_, call.at(starts_, part), call.at(offsets_, part), call.at(numbers_, part)};
  }

 private:
  Words words_;
  Scratch<int32_t> starts_;
  Scratch<int32_t> offsets_;
  Scratch<std::byte> numbers_;
};

}  // namespace troupe::cpu
