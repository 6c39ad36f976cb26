#pragma once

#include <cstdint>
#include <string_view>

namespace troupe::cpu {

/// The instruction sets that our loops are compiled for.
enum class Target : uint8_t { baseline, avx2, avx512, avx512_bf16 };

/// The best that this CPU has and that ONEDNN_MAX_CPU_ISA allows.
Target best_target();
std::string_view to_string(Target target);

namespace detail {

// Taking a copy shows the compiler that stores leave the captures alone.
// NOLINTBEGIN(performance-unnecessary-value-param)
template <class Body>
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw"), gnu::flatten]] void run_avx512(Body body) {
  body();
}

template <class Body>
[[gnu::target("avx2"), gnu::flatten]] void run_avx2(Body body) {
  body();
}

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace detail

/// Runs the copy of `body`, and of all that it inlines, that the compiler vectorised for `target`.
template <class Body>
void run_vectorized(Target target, const Body& body) {
  if (target >= Target::avx512) return detail::run_avx512(body);
  if (target == Target::avx2) return detail::run_avx2(body);
  body();
}

}  // namespace troupe::cpu
