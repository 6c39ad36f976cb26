#pragma once

#include "runtime/checkpoint/catalogue.h"
#include "runtime/report/observer.h"
#include "runtime/roles/workload.h"
#include "runtime/training/input_mapping.h"

namespace troupe {

/// What a job takes from an earlier run. It becomes the job's first checkpoint, so that its nodes
/// and its resumptions need nothing of that run.
class WarmStart {
 public:
  /// Throws InputError if the earlier run does not fit.
  WarmStart(const Workload& workload, Observer& observer);

  void save(Store& store) const;

 private:
  bool keeps_states(const Manifest& manifest) const;
  /// The earlier model's parameter that `parameter` takes values from, or null.
  const Parameter* find_source(const Manifest& manifest, const Parameter& parameter) const;
  void load_mapped_rows(const Store& store, const Manifest& manifest, const Parameter& parameter,
                        const Stretch& stretch) const;
  void load(const Store& store, const Manifest& manifest);
  ShardFile copy_rows(const ShardFile& from, Store& store, const std::string& name) const;

  const Workload& workload_;
  std::vector<Stretch> stretches_;
  Manifest earlier_;
  std::map<std::string, RowMapping> row_mappings_;  ///< By parameter.
};

}  // namespace troupe
