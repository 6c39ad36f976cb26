#pragma once

#include "runtime/checkpoint/catalogue.h"
#include "runtime/report/run_folder.h"

namespace troupe {

/// A run's model as the bytes of an ONNX file, from its folder alone. Throws InputError.
std::string exported_model(const RunFolder& folder, Job job, const Warn& warn);

/// The variables of a user's step, and the tables of a step or of a graph with a source.
std::pair<Layout, std::vector<Table>> holdings_of_users_model(const RunFolder& folder,
                                                              const Job& job);

}  // namespace troupe
