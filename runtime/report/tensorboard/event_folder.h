#pragma once

#include <filesystem>

#include "runtime/eval/check.h"

namespace troupe {

/// The scalars of all event files below a folder. A series is named by its subfolder and its tag,
/// as "validation/epoch_loss".
class EventFolder {
 public:
  /// Throws InputError if there is no event file, or a damaged one.
  explicit EventFolder(const std::filesystem::path& folder);

  /// The series that a check's metric means: the one of that name, or else the one evaluation
  /// series of that metric. Empty if there is none. Throws InputError if there are several.
  std::string find(const Check& check) const;
  std::vector<double> values_of(const std::string& name) const;
  std::vector<std::string> names() const;

 private:
  struct Point {
    int64_t step;
    double value;
  };
  struct Scalars {
    std::string subfolder;
    std::string tag;
    std::vector<Point> points;
    std::filesystem::path last_file;

    void withdraw_from(int64_t step);
  };

  void read(const std::filesystem::path& file, const std::string& subfolder);

  std::map<std::string, Scalars> series_;
};

}  // namespace troupe
