#pragma once

#include <array>
#include <cstdint>

namespace troupe {

/// What the numbers are for. Each purpose draws from a stream of its own.
enum class Purpose : uint32_t {
  parameters,
  shuffle,
  augment,
  dropout,
  simulation,
  rows,
  history,
  negatives,
  holdout
};

/// Counter-based random numbers (Philox): any draw can be computed alone, anywhere, in any order.
class RandomStream {
 public:
  using Words = std::array<uint32_t, 4>;

  /// `substream` tells apart the users of one purpose, such as epochs.
  RandomStream(uint64_t seed, Purpose purpose, uint32_t substream = 0)
      : seed_(seed), purpose_(purpose), substream_(substream) {}

  /// The four random words at `position`.
  Words at(uint64_t position) const;

 private:
  uint64_t seed_;
  Purpose purpose_;
  uint32_t substream_;
};

/// Scrambles 64 bits, one to one, as SplitMix64 does. It decides which shard holds a row and what a
/// new row holds, so it must never change.
inline uint64_t mix(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

/// Maps a random word to [0, 1).
inline float to_unit(uint32_t word) { return static_cast<float>(word >> 8U) * 0x1p-24F; }

/// Maps a random word to [0, bound).
inline uint32_t to_below(uint32_t word, uint32_t bound) {
  return static_cast<uint32_t>((uint64_t{word} * bound) >> 32U);
}

}  // namespace troupe
