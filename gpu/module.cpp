// The CUDA back end, and the entry through which a program finds it.
#include "gpu/module.h"

#include "gpu/cuda_program.h"
#include "gpu/kernels/kernels.h"
#include "gpu/memory.h"
#include "runtime/core/error.h"

namespace troupe::gpu {
namespace {

/// A data set may take one part in this many of the GPU's free memory.
constexpr size_t kResidentShare = 4;
/// As major * 10 + minor.
constexpr int kOldestCapability = 75;

GpuInfo describe(int gpu) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "reading the GPU's properties");
  return {properties.name, properties.totalGlobalMem, properties.major, properties.minor};
}

Elements elements(const Array& array) { return {array.buffer.data(), array.dtype}; }

class CudaSieve final : public Sieve {
 public:
  CudaSieve(const Device& device, size_t count, size_t width)
      : device_(device),
        width_(static_cast<int>(width + kExtraColumns)),
        items_(allocate_device(count * width_ * sizeof(float))) {}

  void set_items(size_t first, std::span<const float> rows) override {
    device_.enter();
    device_.copy(items_.as<float>().data() + first * width_, rows.data(), rows.size_bytes());
    device_.finish();
  }

  void sift(const Sifting& job) override {
    device_.enter();
    launch(Sift{width_, job.queries.as<float>().data(),
                static_cast<int>(job.thresholds.as<float>().size()), items_.as<float>().data(),
                static_cast<int>(job.items.first), static_cast<int>(job.items.end()),
                job.thresholds.as<float>().data(), job.counts.as<uint32_t>().data(), job.room,
                job.passes.as<Pass>().data()},
           device_.stream());
  }

 private:
  const Device& device_;
  int width_;
  Buffer items_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(int gpu, CudaKernels kernels, std::string name)
      : device_(gpu, kernels), name_(std::move(name)) {}

  std::string description() const override {
    return fmt::format("cuda (GPU {}, {})", device_.gpu(), name_);
  }
  bool has_fast_bf16() const override { return device_.has_bf16(); }
  bool has_tf32() const override { return device_.has_bf16(); }
  MemoryId memory() const override { return device_.gpu(); }

  Buffer allocate(size_t bytes) override {
    device_.enter();
    return allocate_device(bytes);
  }

  Buffer allocate_host(size_t bytes) override {
    device_.enter();
    return allocate_pinned(bytes);
  }

  Buffer make_resident(const Buffer& constant) override {
    device_.enter();
    if (constant.size() <= free_device_bytes() / kResidentShare) {
      return upload(constant.as<const std::byte>());
    }
    Buffer pinned = allocate_pinned(constant.size());
    std::copy_n(constant.data(), constant.size(), pinned.data());
    return pinned;
  }

  std::unique_ptr<Program> compile(const Graph& graph) override {
    device_.enter();
    return compile_program(device_, graph);
  }

  std::unique_ptr<Sieve> make_sieve(size_t count, size_t width) override {
    device_.enter();
    return std::make_unique<CudaSieve>(device_, count, width);
  }

  void copy(const Buffer& to, const Buffer& from) override {
    device_.enter();
    device_.copy(to.data(), from.data(), from.size());
  }

  void scale(const Array& to, const Array& from, float factor, Write write) override {
    if (from.size() == 0) return;
    device_.enter();
    const Elements addend = write == Write::add ? elements(to) : Elements{};
    launch(
        Pointwise{
            static_cast<int64_t>(from.size()), elements(from), factor, addend, {elements(to)}},
        device_.stream());
  }

  void update(const Update& update) override {
    if (update.values.empty()) return;
    device_.enter();
    Optimize job{.count = static_cast<int64_t>(update.gradient.size()),
                 .gradient = elements(update.gradient),
                 .gradient_scale = update.gradient_scale,
                 .values = update.values.as<float>().data(),
                 .snapshot = elements(update.snapshot)};
    for (int s = 0; s < kMaxStates; ++s) job.states[s] = update.states[s].as<float>().data();
    launch(job, update.rule, device_.stream());
  }

  void finish() override { device_.finish(); }

 private:
  Device device_;
  std::string name_;
};

int gpu_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice) return 0;
  if (status != cudaSuccess) throw InputError("CUDA cannot start: {}", cudaGetErrorString(status));
  return count;
}

std::vector<GpuInfo> gpus() {
  std::vector<GpuInfo> found(gpu_count());
  for (int gpu = 0; gpu < std::ssize(found); ++gpu) found[gpu] = describe(gpu);
  return found;
}

std::string versions() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "reading the driver's version");
  const auto dotted = [](size_t version) {
    return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  };
  return fmt::format("driver for CUDA {}.{}, cuBLASLt {}, cuDNN {}", driver / 1000,
                     driver / 10 % 100, dotted(cublasLtGetVersion()), dotted(cudnnGetVersion()));
}

std::unique_ptr<Backend> make_backend(int gpu, CudaKernels kernels) {
  if (const int count = gpu_count(); gpu < 0 || gpu >= count) {
    throw InputError("there is no GPU {}: the driver shows {}", gpu, count);
  }
  GpuInfo info = describe(gpu);
  if (info.compute_major * 10 + info.compute_minor < kOldestCapability) {
    throw InputError("GPU {} ({}) has compute capability {}.{}, but Troupe needs 7.5", gpu,
                     info.name, info.compute_major, info.compute_minor);
  }
  return std::make_unique<CudaBackend>(gpu, kernels, std::move(info.name));
}

}  // namespace
}  // namespace troupe::gpu

extern "C" [[gnu::visibility("default")]] const troupe::CudaEntry troupe_cuda_entry{
    troupe::gpu::gpus, troupe::gpu::versions, troupe::gpu::make_backend};
