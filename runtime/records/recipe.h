#pragma once

#include <optional>

#include "runtime/records/samples.h"
#include "runtime/text/table_reader.h"

namespace troupe {

/// Where the test or validation samples come from: files, or a cut from the training samples.
struct Holdout {
  enum class Kind : uint8_t {
    none,
    files,
    fraction,  ///< This share, drawn at random.
    since,     ///< Those from this time on.
    last,      ///< This many of each user, who keeps at least one.
  };

  Kind kind = Kind::none;
  Paths files;
  long double value = 0;
  std::string user_column;
  bool is_date = false;  ///< Whether `value` is in Unix seconds, whatever the time column's unit.
};

/// A table with one row for each user, or for each item.
struct SideFiles {
  Paths files;
  TableFormat format;
};

/// A job file's `data`, for rows of ids. Its paths are patterns for `find_files`.
struct RecordFiles {
  TableFormat format;
  Paths train;
  Holdout test;
  Holdout validation;
  std::string time_column;
  std::array<SideFiles, 2> sides;  ///< By Side.
  std::filesystem::path cache;
  bool is_format_1 = false;  ///< Whether the rows are split as in a run of format 1.

  std::vector<Paths*> inputs() {
    return {&train, &test.files, &validation.files, &sides[0].files, &sides[1].files};
  }
};

/// In interactions, these are also the first two columns and the first two vocabularies.
enum Side : uint8_t { kUser, kItem };

/// All that decides what the pass over a job's data makes.
struct Recipe {
  RecordFiles files;
  std::vector<std::string> vocabularies;
  Schema schema;
  /// For interactions, by Side: its key, then its features.
  std::optional<std::array<Schema, 2>> profiles;
};

}  // namespace troupe
