#pragma once

#include <filesystem>

#include "runtime/models/layers.h"

namespace troupe::onnx {

/// What a job says about the initializers. A name stands for one, or for a whole layer.
struct TrainingRules {
  std::vector<std::string> learned;
  bool allows_missing_parameters = false;
  bool is_format_1 = false;
};

struct Loaded {
  std::string text;  ///< By which checkpoints know the model.
  std::string note;
};

/// Makes the file's model the list's one layer. Throws InputError, also if neither the file nor
/// `rules` and the list's `frozen` determine what learns.
Loaded load_into(LayerList& list, const std::filesystem::path& file, const TrainingRules& rules,
                 const std::string& origin);

}  // namespace troupe::onnx
