#include "runtime/report/nodes/nvml.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

// The types here are those of nvml.h, which only builds with CUDA have.
namespace troupe {
namespace {

constexpr unsigned kTextBytes = 96;
using Text = std::array<char, kTextBytes>;

struct Memory {
  unsigned long long total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

}  // namespace

template <class... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
  void* function = library_ ? dlsym(library_.get(), name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

Nvml::Nvml() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) return;
  library_ = {library, dlclose};
  if (!call("nvmlInit_v2")) library_.reset();
}

std::vector<Nvml::Gpu> Nvml::gpus() const {
  std::vector<Gpu> gpus;
  unsigned count = 0;
  call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    if (!call("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;
    // What a GPU does not support stays empty.
    Text name{};
    Text serial{};
    Memory memory{};
    Utilization utilization{};
    call("nvmlDeviceGetName", device, name.data(), kTextBytes);
    call("nvmlDeviceGetSerial", device, serial.data(), kTextBytes);
    call("nvmlDeviceGetMemoryInfo", device, &memory);
    call("nvmlDeviceGetUtilizationRates", device, &utilization);
    gpus.push_back({name.data(), serial.data(), memory.total, memory.used, utilization.gpu});
  }
  return gpus;
}

std::string Nvml::driver_version() const {
  Text version{};
  call("nvmlSystemGetDriverVersion", version.data(), kTextBytes);
  return version.data();
}

std::string Nvml::cuda_version() const {
  int version = 0;
  if (!call("nvmlSystemGetCudaDriverVersion", &version)) return {};
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace troupe
