#include "runtime/cpu/cpu_backend.h"

#include <omp.h>

#include <oneapi/dnnl/dnnl.h>

#include "runtime/core/error.h"
#include "runtime/cpu/program.h"
#include "runtime/cpu/sieve.h"
#include "runtime/cpu/update.h"

namespace troupe {
namespace {

constexpr int kMaxThreads = 1024;

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(int threads) : team_(threads) {}

  std::string description() const override {
    return fmt::format("cpu ({}, {} thread{})", to_string(team_.target()), team_.size(),
                       team_.size() == 1 ? "" : "s");
  }

  bool has_fast_bf16() const override { return team_.target() == cpu::Target::avx512_bf16; }

  std::unique_ptr<Program> compile(const Graph& graph) override {
    return cpu::compile(graph, team_);
  }

  std::unique_ptr<Sieve> make_sieve(size_t count, size_t width) override {
    return cpu::make_sieve(team_, count, width);
  }

  void scale(const Array& to, const Array& from, float factor, Write write) override {
    const cpu::Team::AtWork at_work(team_);
    cpu::scale(team_, to, from, factor, write);
  }

  void update(const Update& update) override {
    const cpu::Team::AtWork at_work(team_);
    cpu::update(team_, update);
  }

 private:
  cpu::Team team_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(int threads) {
  if (threads < 1 || threads > kMaxThreads) {
    throw InputError("a CPU device needs from 1 to {} threads, not {}", kMaxThreads, threads);
  }
  // oneDNN would wait forever for threads that OMP_THREAD_LIMIT withholds.
  return std::make_unique<CpuBackend>(std::min(threads, omp_get_thread_limit()));
}

std::string cpu_description() {
  const cpu::Target target = cpu::best_target();
  const dnnl_version_t& version = *dnnl_version();
  return fmt::format("{}, {} bf16, oneDNN {}.{}.{}", to_string(target),
                     target == cpu::Target::avx512_bf16 ? "native" : "emulated", version.major,
                     version.minor, version.patch);
}

}  // namespace troupe
