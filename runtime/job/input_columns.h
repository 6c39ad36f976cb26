#pragma once

#include <string>
#include <vector>

#include "runtime/job/document.h"

namespace troupe {

/// One feature's part of the row that a recommender's layers take.
struct InputColumn {
  std::string name;
  std::string table;  ///< Empty for a number.
  size_t width = 0;

  bool operator==(const InputColumn&) const = default;
};

/// The columns of each input of the model in `job`, in order: one input for a click model, two for
/// two towers, and none for any other. A tower without layers adds its features up, and has none.
std::vector<std::vector<InputColumn>> read_input_columns(Document job);

/// How many layers of each kind with parameters the `side` tower of `job` has, as "user".
std::map<std::string, int> count_tower_layers(Document job, const std::string& side);

}  // namespace troupe
