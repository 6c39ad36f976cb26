#pragma once

#include "runtime/report/observer.h"
#include "runtime/roles/workload.h"

namespace troupe {

struct Hosting {
  bool shares_memory = true;  ///< Whether workers and shards are in one process.
  std::shared_ptr<const Clock> clock;
  bool has_arithmetic = true;      ///< Else the workload is only measured, never run.
  bool is_on_this_machine = true;  ///< Else this machine's memory does not limit the job.
  Observer* observer = nullptr;    ///< Told what was read and chosen for the job, if not null.
  /// The catalogue of the run that a recommender goes on from, if there is one.
  std::filesystem::path inherited_catalogue;
  /// A folder that a hit-rate job's processes share. If it is empty, the job makes its own.
  std::filesystem::path scratch;
  bool needs_training_images = true;
  /// On many hosts: how many nodes of this one's role share its cores. Else all nodes do.
  std::optional<int> neighbours;
  /// On many hosts: this worker's index among those on its host that use a GPU.
  std::optional<int> gpu_index;

  void tell(std::string text, Notice::Level level = Notice::Level::info) const;
  Intake::Listener listener() const;
};

/// Lower bounds in bytes, without embedding rows or the working memory of a step.
struct MemoryNeed {
  double shard = 0;  ///< These two are for the model, on one node.
  double worker = 0;
  double data = 0;  ///< In each process.

  double of_model(const ClusterSettings& cluster) const {
    return shard * cluster.shards + worker * cluster.workers;
  }
};
MemoryNeed memory_need(const Workload& workload);

/// Fetches the run that the job starts from, if it names one, and takes over its catalogue.
void inherit_from_warm_start(Job& job, Hosting& hosting);

/// If the job's model is an ONNX file, reads it.
void load_onnx(Job& job, const Hosting& hosting = {});

/// For a simulation without arithmetic: replaces a precision of `auto` by what a real run on this
/// host would use, and says so.
void resolve_precision(Job& job, const Hosting& hosting);

/// Throws InputError if training `job` would give a misleading result. Opening a stored run never
/// needs this, and resuming one checks less.
void require_trainable(const Job& job, bool is_resumed);

/// Loads and checks all that a job needs before it can start. Throws InputError.
Workload assemble(Job job, const Hosting& hosting);

}  // namespace troupe
