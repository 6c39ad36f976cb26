#pragma once

#include "runtime/job/job.h"
#include "runtime/job/setting.h"

// The `data` of a job that trains a recommender, and the names of its columns.
namespace troupe {

inline constexpr size_t kMaxColumns = 10'000;

/// "C1..C26" stands for C1, C2 and so on.
std::vector<std::string> read_names(const Setting& setting);
void read_name(const Setting& setting, std::string& name);
std::string read_separator(const Setting& setting);

/// Fills the `files` of a recommender that has its `model`.
void read_records(const Setting& data, Recommender& recommender);

}  // namespace troupe
