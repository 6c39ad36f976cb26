#pragma once

#include "runtime/models/layers.h"
#include "runtime/records/recipe.h"
#include "runtime/tables/table.h"

namespace troupe {

/// A column of ids, whose rows are added up or averaged.
struct Feature {
  std::string column;
  std::string table;
  std::string split;  ///< Empty if a cell holds one id.
  bool is_mean = true;
};

struct Features {
  std::vector<Feature> ids;
  std::vector<std::string> numbers;
};

/// Where each feature goes in a sample's row of a model's input. Features that go to the same place
/// are added up.
struct InputPlan {
  struct Place {
    Column column;  ///< Of ids, its vocabulary is also its table.
    size_t offset = 0;
    bool is_mean = true;
  };

  std::vector<Place> places;
  size_t width = 0;

  /// Returns where a vector goes: after the others, or with `overlaps` on top of them.
  size_t add_vector(size_t vector_width, bool overlaps);
  /// Adds the features' tables to `tables`, as copies of `pattern`, unless they are there already.
  void add(const Features& features, const Table& pattern, bool overlaps,
           std::vector<Table>& tables);
  void add_columns_to(Schema& schema) const;
};

/// What a model with these tables and columns needs of its data.
Recipe recipe_for(const RecordFiles& files, const std::vector<Table>& tables, Schema schema);

}  // namespace troupe
