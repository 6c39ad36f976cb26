#pragma once

#include "runtime/records/recipe.h"

namespace troupe {

struct HoldoutOptions {
  std::span<const Dictionary> dictionaries;
  uint64_t salt = 0;  ///< Tells one cut from another.
  /// The columns by whose cells a `fraction` chooses among rows that have no user and item. Without
  /// any, it chooses by position.
  std::vector<std::string> hashed_columns;
  bool rounds_times = false;    ///< To doubles.
  const char* split_name = "";  ///< Of the rows that are held out.
};

/// How `hashed_columns` lists `column`. A job may read one column both as an id and as a number.
inline std::string get_hashed_name(const Column& column) {
  return (column.kind == Column::Kind::number ? "number " : "id ") + column.name;
}

/// Writes each of `samples` to `held` if the rule, which is not one of files, holds it out, and
/// else to `kept`. The result depends on no seed, so runs with different seeds can be compared.
/// Throws InputError if the times do not fit the rule.
void cut_holdout(const Samples& samples, const Holdout& rule, const HoldoutOptions& options,
                 NpyWriter kept, NpyWriter held);

/// Throws InputError if a test or validation file is also among the training files, unless the job
/// lists the same paths for both, and so asks for that.
void require_disjoint_splits(const RecordFiles& files);

}  // namespace troupe
