#include "runtime/cpu/simd/routines.h"

#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>

#include "runtime/core/arithmetic.h"
#include "runtime/graph/formulas/loss.h"

// Highway includes this file again for each target, and with it the *-inl.h files.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::cpu::HWY_NAMESPACE {
namespace {

#include "runtime/cpu/simd/vectors-inl.h"
// These build on the one above.
#include "runtime/cpu/simd/finish-inl.h"
#include "runtime/cpu/simd/list-inl.h"
#include "runtime/cpu/simd/multiply-inl.h"
#include "runtime/cpu/simd/pack-inl.h"
#include "runtime/cpu/simd/sift-inl.h"
#include "runtime/cpu/simd/softmax-inl.h"
#include "runtime/cpu/simd/sparse-inl.h"
#include "runtime/cpu/simd/winograd-inl.h"

constexpr Routines kRoutines{
    kLanes,         kPanelWidth, kStripWidth,     kCachedBytes, pack, list_rows, list_by_pixel,
    list_by_filter, multiply,    multiply_sparse, finish,       sift, soften,    transform};

}  // namespace
}  // namespace troupe::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::cpu {

const Routines& routines_for(Target target) {
  if (target >= Target::avx512) return *HWY_CHOOSE_AVX3(kRoutines);
  if (target == Target::avx2) return *HWY_CHOOSE_AVX2(kRoutines);
  return HWY_STATIC_DISPATCH(kRoutines);
}

}  // namespace troupe::cpu
#endif
