#pragma once

#include <functional>

#include "runtime/checkpoint/manifest.h"
#include "runtime/job/job.h"
#include "runtime/roles/device.h"

namespace troupe {

/// All that the roles know about what they train. Any thread may call its functions.
struct Workload {
  Job job;
  Plan plan;
  Layout layout;
  Identity identity;
  uint64_t evaluation_units = 0;
  std::vector<std::string> metric_names;  ///< All that an evaluation may give.
  std::vector<Table> tables;
  size_t table_budget_bytes = std::numeric_limits<size_t>::max();  ///< Of one shard.
  size_t lease_row_bytes =
      0;  ///< About how many a lease fetches, for simulations without arithmetic.
  /// The folder with the data's ids, which the run keeps a copy of; empty if there are none.
  std::filesystem::path catalogue;

  std::vector<LayerOutline> outline;
  InputParameters input_parameters;  ///< Of a recommender, for warm starts.
  size_t data_bytes = 0;             ///< That each process holds in memory.
  /// The working memory of a training step, if that is worth counting.
  std::function<size_t()> step_bytes = [] { return 0; };
  bool fills_cores = false;      ///< Whether the devices take all cores of this machine.
  bool tallies_guesses = false;  ///< Whether the detail of its tallies is Guess.

  std::function<std::unique_ptr<Device>(int worker)> make_device;
  std::function<std::unique_ptr<Backend>(int shard)> make_shard_backend;
  MakeScoreboard make_scoreboard = [] { return std::make_unique<SampleScoreboard>(); };
  /// Gives the state that training starts from.
  StretchSource initialize;

  bool is_sync() const { return job.train.consistency == Consistency::sync; }
  /// How many leases a worker holds, so that the next is there when it finishes one.
  size_t lease_slots() const { return job.train.overlap || !tables.empty() ? 3 : 2; }
  /// Whether a worker computes its next lease while its last push is still under way.
  bool runs_ahead() const;
  /// Outside `sync`: how many pushes a shard applies as one update, and how stale one may be.
  uint32_t merged_pushes() const;
  uint32_t max_staleness() const;
  /// The job's optimizer, adapted to gradients that are stale and merged.
  OptimizerSettings optimizer() const;
  /// The job's `clip_norm`, or else one that keeps stale SGD steps from wrecking the model.
  std::optional<double> choose_clip_norm() const;
  /// How many training leases may be under way at once.
  uint64_t get_max_outstanding_leases() const;
  /// What the rate of an update, counted from 0, is multiplied by to ease merged pushes in and
  /// out. `lease` is the first that it applies.
  double ramp(uint64_t update, uint64_t lease) const;
};

Plan plan_of(const TrainSettings& train, uint64_t epoch_samples);

}  // namespace troupe
