#pragma once

#include <optional>

#include "runtime/core/machine.h"
#include "runtime/devices/cuda_module.h"
#include "runtime/job/job.h"

namespace troupe {

/// Decides which hardware each worker and shard of a job on this machine computes on.
class DevicePool {
 public:
  /// Throws InputError if the job asks for CUDA and there is none. `shares_memory` says whether
  /// workers and shards are in one process, so that they can pass GPU buffers by handle. With a
  /// `gpu_index`, the one worker here takes that GPU, modulo their number.
  DevicePool(const ClusterSettings& cluster, std::vector<DeviceChoice> choices, bool shares_memory,
             std::optional<int> gpu_index = {});

  /// Why `auto` means the CPU here; empty if it does not.
  const std::string& cpu_reason() const { return cpu_reason_; }
  /// How many a worker has for work on the host.
  int threads() const { return threads_; }
  /// Never with a GPU, which would stand still while its thread does other work.
  bool fills_cores() const {
    return cpu_workers() == cluster_.workers && cluster_.workers * threads_ >= usable_cores();
  }
  bool has_shards_on_gpu() const { return has_shards_on_gpu_; }

  std::unique_ptr<Backend> for_worker(int worker) const;
  std::unique_ptr<Backend> for_shard(int shard) const;

 private:
  bool is_on_gpu(int worker) const;
  int gpu_workers_before(int worker) const;
  int cpu_workers() const { return cluster_.workers - gpu_workers_before(cluster_.workers); }

  ClusterSettings cluster_;
  std::vector<DeviceChoice> choices_;
  std::optional<int> gpu_index_;
  std::optional<CudaModule> cuda_;
  std::string cpu_reason_;
  int gpus_ = 0;
  int threads_ = 1;
  bool has_shards_on_gpu_ = false;
};

/// For each of this many workers that share the cores.
int automatic_threads(int workers);

}  // namespace troupe
