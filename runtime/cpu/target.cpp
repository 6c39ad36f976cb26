#include "runtime/cpu/target.h"

#include <hwy/targets.h>
#include <oneapi/dnnl/dnnl.h>

namespace troupe::cpu {

namespace {

Target find_best_target() {
  // Each of oneDNN's instruction sets has the bits of those that it includes.
  const auto allowed = [](dnnl_cpu_isa_t isa) {
    return (dnnl_get_effective_cpu_isa() & isa) == isa;
  };
  const int64_t supported = hwy::SupportedTargets();
  if ((supported & HWY_AVX3) != 0 && allowed(dnnl_cpu_isa_avx512_core)) {
    return allowed(dnnl_cpu_isa_avx512_core_bf16) ? Target::avx512_bf16 : Target::avx512;
  }
  return (supported & HWY_AVX2) != 0 && allowed(dnnl_cpu_isa_avx2) ? Target::avx2
                                                                   : Target::baseline;
}

}  // namespace

Target best_target() {
  // Asking the CPU is slow in a virtual machine.
  static const Target best = find_best_target();
  return best;
}

std::string_view to_string(Target target) {
  if (target >= Target::avx512) return "AVX-512";
  return target == Target::avx2 ? "AVX2" : "x86-64 baseline";
}

}  // namespace troupe::cpu
