#pragma once

#include <cstdint>
#include <span>
#include <string>

#pragma GCC visibility push(default)

namespace troupe {

/// Some parameters, and what it takes to update them: a run of a shard's share, which takes no
/// notice of tensors, or one row of a table.
struct Slice {
  static constexpr int kMaxStates = 8;

  double rate = 0;     ///< With the schedule applied.
  uint64_t count = 0;  ///< How many updates came before this one.
  std::span<const float> gradient;
  std::span<float> values;
  std::span<float> states[kMaxStates];  ///< Each as long as `values`, and zeros at first.
};

/// Each shard has one of its own, and calls it on the CPU, from one thread at a time.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// How many numbers it keeps beside each value. They are checkpointed, and follow their values
  /// to any number of shards.
  virtual int state_count() const { return 0; }
  /// Called several times for each update.
  virtual void update(const Slice& slice) = 0;

  /// For any other state, up to 1 MiB. If a job resumes on more shards, those get the last one's.
  virtual std::string save() const { return {}; }
  virtual void restore(const std::string& /*saved*/) {}
};

}  // namespace troupe

#pragma GCC visibility pop
