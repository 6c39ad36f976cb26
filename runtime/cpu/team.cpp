#include "runtime/cpu/team.h"

#include <omp.h>
#include <pmmintrin.h>

namespace troupe::cpu {
namespace {

/// Rounds to the nearest, raises no traps, and treats denormals as zero.
constexpr unsigned kWorkingMode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

void set_float_mode(int threads, unsigned mode) {
  if (threads == 1) return _mm_setcsr(mode);
#pragma omp parallel num_threads(threads_to_run(threads))
  _mm_setcsr(mode);
}

}  // namespace

int threads_to_run(int wanted) {
  thread_local int most = 1;
  most = std::max(most, wanted);
  return most;
}

Team::AtWork::AtWork(const Team& team)
    : threads_(team.size()), callers_threads_(omp_get_max_threads()), callers_mode_(_mm_getcsr()) {
  omp_set_num_threads(threads_);
  // With OMP_DYNAMIC a region may get fewer threads, and oneDNN would wait for the rest.
  omp_set_dynamic(0);
  set_float_mode(threads_, kWorkingMode);
}

Team::AtWork::~AtWork() {
  set_float_mode(threads_, callers_mode_);
  omp_set_num_threads(callers_threads_);
}

}  // namespace troupe::cpu
