#include "runtime/training/input_mapping.h"

#include <algorithm>

#include "runtime/job/input_columns.h"

namespace troupe {
namespace {

using InputColumns = std::vector<InputColumn>;

RowMapping match_columns(const InputColumns& columns, const InputColumns& earlier_columns) {
  RowMapping mapping;
  std::vector<size_t> earlier_offsets;
  for (const InputColumn& column : earlier_columns) {
    earlier_offsets.push_back(mapping.earlier_row_count);
    mapping.earlier_row_count += column.width;
  }
  std::vector<std::optional<size_t>> matches(columns.size());
  std::vector<bool> is_matched(earlier_columns.size());
  const auto match_where = [&](auto is_same_feature) {
    for (size_t i = 0; i < columns.size(); ++i) {
      for (size_t j = 0; j < earlier_columns.size() && !matches[i]; ++j) {
        if (is_matched[j] || !is_same_feature(columns[i], earlier_columns[j])) continue;
        matches[i] = j;
        is_matched[j] = true;
      }
    }
  };
  match_where(std::equal_to());
  // A renamed column keeps its rows by naming the same `table`.
  match_where([](const InputColumn& a, const InputColumn& b) {
    return !a.table.empty() && a.table == b.table && a.width == b.width;
  });
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!matches[i]) mapping.new_features.push_back(columns[i].name);
    for (size_t row = 0; row < columns[i].width; ++row) {
      mapping.earlier_rows.push_back(
          matches[i].transform([&](size_t j) { return earlier_offsets[j] + row; }));
    }
  }
  return mapping;
}

}  // namespace

std::map<std::string, RowMapping> map_input_rows(const Workload& workload,
                                                 const std::filesystem::path& earlier_job_file) {
  const Document job = parse_document(workload.job.resolved_text, "the job");
  const Document earlier_job = load_document(earlier_job_file, "a job is a map");
  // Layers are numbered across both towers, the user's first.
  if (count_tower_layers(job, "user") != count_tower_layers(earlier_job, "user") &&
      !(count_tower_layers(job, "item").empty() &&
        count_tower_layers(earlier_job, "item").empty())) {
    throw InputError(
        "train.warm_start: the user tower has another number of layers than in {}, so one tower "
        "would take the other's weights; keep that number",
        earlier_job_file.string());
  }
  const auto inputs = read_input_columns(job);
  const auto earlier_inputs = read_input_columns(earlier_job);
  std::map<std::string, RowMapping> mappings;
  for (size_t index = 0; index < inputs.size() && inputs.size() == earlier_inputs.size(); ++index) {
    if (inputs[index] == earlier_inputs[index] || inputs[index].empty()) continue;
    const RowMapping mapping = match_columns(inputs[index], earlier_inputs[index]);
    if (const auto& names = workload.input_parameters.at(index)) {
      for (const std::string& name : *names) mappings[name] = mapping;
    } else if (!earlier_inputs[index].empty()) {
      throw InputError(
          "train.warm_start: the features differ from those in {}, and this model's first layer "
          "cannot be rearranged; list the same features in the same order",
          earlier_job_file.string());
    }
  }
  return mappings;
}

}  // namespace troupe
