#include "runtime/core/random.h"

#include <Random123/philox.h>

#include <utility>

namespace troupe {

RandomStream::Words RandomStream::at(uint64_t position) const {
  const auto low = [](uint64_t value) { return static_cast<uint32_t>(value); };
  const auto high = [](uint64_t value) { return static_cast<uint32_t>(value >> 32U); };
  const auto words = r123::Philox4x32()(
      {{low(position), high(position), substream_, std::to_underlying(purpose_)}},
      {{low(seed_), high(seed_)}});
  return {words[0], words[1], words[2], words[3]};
}

}  // namespace troupe
