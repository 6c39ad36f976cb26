#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

struct XXH3_state_s;

namespace troupe {

/// XXH3, 64 bits. Checkpoints store these, so the function must never change.
uint64_t checksum(std::span<const std::byte> bytes, uint64_t seed = 0);

/// XXH3, 128 bits: the low half, then the high one. Checkpoints depend on it too.
std::pair<uint64_t, uint64_t> wide_checksum(std::span<const std::byte> bytes);

/// The `checksum` of bytes that come in pieces.
class RunningChecksum {
 public:
  RunningChecksum();

  void add(std::span<const std::byte> bytes);
  uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace troupe
