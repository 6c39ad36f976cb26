#include "runtime/training/device_pool.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/cpu/cpu_backend.h"

namespace troupe {
namespace {

/// A batch is too small to keep more threads busy; more workers use more cores.
constexpr int kMaxAutomaticThreads = 8;

}  // namespace

int automatic_threads(int workers) {
  return std::clamp(usable_cores() / std::max(workers, 1), 1, kMaxAutomaticThreads);
}

DevicePool::DevicePool(const ClusterSettings& cluster, std::vector<DeviceChoice> choices,
                       bool shares_memory, std::optional<int> gpu_index)
    : cluster_(cluster), choices_(std::move(choices)), gpu_index_(gpu_index) {
  if (std::ranges::count(choices_, DeviceChoice::cpu) < std::ssize(choices_)) {
    try {
      cuda_ = CudaModule::load();
      gpus_ = static_cast<int>(cuda_->gpus().size());
    } catch (const InputError& error) {
      if (std::ranges::contains(choices_, DeviceChoice::cuda)) {
        throw InputError("train.device is cuda, but {}", error.what());
      }
      cpu_reason_ = error.what();
    }
  }

  threads_ = cluster.threads.value_or(automatic_threads(cpu_workers()));
  has_shards_on_gpu_ = shares_memory && cluster.may_shard_on_gpu && cpu_workers() == 0;
}

bool DevicePool::is_on_gpu(int worker) const {
  return gpus_ > 0 && choices_[worker % choices_.size()] != DeviceChoice::cpu;
}

int DevicePool::gpu_workers_before(int worker) const {
  int count = 0;
  for (int earlier = 0; earlier < worker; ++earlier) count += is_on_gpu(earlier) ? 1 : 0;
  return count;
}

std::unique_ptr<Backend> DevicePool::for_worker(int worker) const {
  if (!is_on_gpu(worker)) return make_cpu_backend(threads_);
  return cuda_->make_backend(gpu_index_.value_or(gpu_workers_before(worker)) % gpus_);
}

std::unique_ptr<Backend> DevicePool::for_shard(int shard) const {
  if (has_shards_on_gpu_) return cuda_->make_backend(shard % std::min(gpus_, cluster_.workers));
  // The shards work while a worker waits for them, so they can use that worker's cores.
  return make_cpu_backend(std::max(threads_ / cluster_.shards, 1));
}

}  // namespace troupe
