#pragma once

#include <map>

#include "runtime/roles/workload.h"

namespace troupe {

/// Where the rows of a parameter's first axis were in an earlier model.
struct RowMapping {
  size_t earlier_row_count = 0;
  std::vector<std::optional<size_t>> earlier_rows;  ///< nullopt for a row of a new feature.
  std::vector<std::string> new_features;
};

/// Matches a recommender's features with those of the run in `earlier_job_file` by name. The result
/// has the parameters whose rows have moved. Throws InputError if the features differ, and the
/// model depends on their order in a way that no such mapping undoes.
std::map<std::string, RowMapping> map_input_rows(const Workload& workload,
                                                 const std::filesystem::path& earlier_job_file);

}  // namespace troupe
