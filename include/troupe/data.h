#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace troupe {

struct Sample {
  std::vector<float> values;               ///< A graph model's input. All samples have as many.
  std::vector<std::vector<uint64_t>> ids;  ///< Columns, each with any number of ids.
  std::vector<float> labels;               ///< A class number, or one target for each score.
};

/// One split of a data set. Several threads call it at once, and each process has one of its own.
class Source {
 public:
  virtual ~Source() = default;

  /// From 1 to 2^31 - 1.
  virtual uint64_t size() const = 0;
  /// The same index must always give the same sample.
  virtual Sample read(uint64_t index) const = 0;
  /// Any text that changes whenever a sample does, such as a digest or a snapshot's name. A job
  /// resumes only with the same one.
  virtual std::string get_version() const { return {}; }
};

struct Data {
  std::shared_ptr<const Source> train;
  std::shared_ptr<const Source> test;
  std::vector<int64_t> shape;  ///< Of a sample's values. Empty if they are a plain row.
};

}  // namespace troupe

#pragma GCC visibility pop
