#include "runtime/models/features.h"

#include <algorithm>
#include <utility>

namespace troupe {

size_t InputPlan::add_vector(size_t vector_width, bool overlaps) {
  const size_t offset = overlaps ? 0 : width;
  width = offset + vector_width;
  return offset;
}

void InputPlan::add(const Features& features, const Table& pattern, bool overlaps,
                    std::vector<Table>& tables) {
  for (const Feature& feature : features.ids) {
    const uint32_t table = find_or_add(tables, {feature.table, pattern.width, pattern.spread});
    const auto kind = feature.split.empty() ? Column::Kind::id : Column::Kind::bag;
    places.push_back({Column{feature.column, kind, table, feature.split},
                      add_vector(pattern.width, overlaps), feature.is_mean});
  }
  for (const std::string& name : features.numbers)
    places.push_back({Column{name, Column::Kind::number}, add_vector(1, false)});
}

void InputPlan::add_columns_to(Schema& schema) const {
  for (const Place& place : places) schema.push_back(place.column);
}

Recipe recipe_for(const RecordFiles& files, const std::vector<Table>& tables, Schema schema) {
  Recipe recipe{.files = files, .schema = std::move(schema)};
  for (const Table& table : tables) recipe.vocabularies.push_back(table.name);
  if (!files.time_column.empty()) recipe.schema.push_back({files.time_column, Column::Kind::time});
  return recipe;
}

}  // namespace troupe
