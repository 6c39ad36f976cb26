#pragma once

#include <optional>

#include "runtime/core/random.h"
#include "runtime/records/samples.h"

namespace troupe {

/// A random order of the numbers below `count`, of which any one can be computed alone.
class Permutation {
 public:
  Permutation(uint64_t count, uint64_t key);

  uint64_t at(uint64_t place) const;

 private:
  uint64_t count_;
  unsigned bits_;
  std::array<uint64_t, 4> keys_;
};

/// The order in which epochs take samples: chunks of them are shuffled, and then the samples within
/// each window of chunks. So only one window need be in memory, and files are read in long runs.
class SampleOrder {
 public:
  SampleOrder(const Samples& samples, bool shuffles, uint64_t seed);

  std::vector<uint64_t> samples_at(uint64_t epoch, Range places);

 private:
  static constexpr uint64_t kChunkSamples = 1024;

  struct Window {
    uint64_t epoch;
    uint64_t index;
    std::vector<uint64_t> chunks;
    Permutation order;
  };
  static uint64_t compute_window_size(const Samples& samples);
  Window open(uint64_t epoch, uint64_t index) const;

  const Samples& samples_;
  bool shuffles_;
  uint64_t seed_;
  uint64_t window_samples_;
  std::optional<Window> window_;
};

}  // namespace troupe
