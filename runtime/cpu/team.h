#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/core/arithmetic.h"
#include "runtime/cpu/target.h"

namespace troupe::cpu {

/// One thread's part of a loop: the items from `first` up to `end`.
struct Part {
  int index = 0;
  int64_t first = 0;
  int64_t end = 0;
};

/// At least `wanted`, and no fewer than this thread has asked for before. OpenMP ends the helpers
/// that a region leaves out, and a shard's small team may run on the thread of a device's large
/// one.
int threads_to_run(int wanted);

/// The calling thread and its OpenMP helpers, which oneDNN uses too.
class Team {
 public:
  /// While one lives, oneDNN uses this team's threads, and they all flush denormals to zero.
  class AtWork {
   public:
    explicit AtWork(const Team& team);
    ~AtWork();
    AtWork(const AtWork&) = delete;
    AtWork& operator=(const AtWork&) = delete;

   private:
    int threads_;
    int callers_threads_;
    unsigned callers_mode_;
  };

  explicit Team(int size) : size_(size), target_(best_target()) {}

  int size() const { return size_; }
  Target target() const { return target_; }

  /// Into how many parts `count` items are cut, if each touches about `cost` numbers.
  int parts(int64_t count, int64_t cost) const {
    return static_cast<int>(std::clamp<int64_t>(std::min(count, count * cost / kGrain), 1, size_));
  }

  /// Calls body(Part) for each part, side by side. The cuts depend on nothing but the arguments.
  template <class Body>
  void share(int64_t count, int64_t cost, const Body& body) const {
    const int total = parts(count, cost);
    if (total == 1) return body(Part{0, 0, count});
#pragma omp parallel for num_threads(threads_to_run(size_)) schedule(static, 1)
    for (int i = 0; i < total; ++i) body(Part{i, count * i / total, count * (i + 1) / total});
  }

  /// As `share`, for a body whose loops the compiler should vectorise. It should capture by value,
  /// so that the compiler can tell that its stores leave the captures alone.
  template <class Body>
  void share_vectorized(int64_t count, int64_t cost, const Body& body) const {
    share(count, cost, [&](Part part) { run_vectorized(target_, [body, part] { body(part); }); });
  }

  /// Calls element(i) for each i below `count`. No call may depend on another.
  template <class Element>
  void for_each(int64_t count, const Element& element) const {
    share_vectorized(ceil_div(count, kLine), kLine, [=](Part part) {
      const int64_t end = std::min(part.end * kLine, count);
#pragma omp simd
      for (int64_t i = part.first * kLine; i < end; ++i) element(i);
    });
  }

 private:
  /// Fewer numbers than this are not worth another thread.
  static constexpr int64_t kGrain = 8192;
  /// Cuts between multiples of this many elements keep threads off each other's cache lines.
  static constexpr int64_t kLine = 64;

  int size_;
  Target target_;
};

}  // namespace troupe::cpu
