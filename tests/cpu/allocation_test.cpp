// A program of its own, since it replaces operator new.

#include <dlfcn.h>
#include <execinfo.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "runtime/cpu/cpu_backend.h"
#include "tests/cpu/bound_graph.h"

namespace {

std::atomic<bool> is_counting;
std::atomic<int> allocations;

/// oneDNN allocates a little in each call, which we cannot help.
bool is_called_by_onednn() {
  std::array<void*, 32> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  return std::any_of(frames.begin(), frames.begin() + depth, [](const void* code) {
    Dl_info info{};
    return dladdr(code, &info) != 0 && std::strstr(info.dli_fname, "libdnnl") != nullptr;
  });
}

int count_allocations(const std::function<void()>& work) {
  allocations = 0;
  is_counting = true;
  work();
  is_counting = false;
  return allocations;
}

}  // namespace

void* operator new(size_t bytes) {
  if (is_counting && !is_called_by_onednn()) ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace troupe::testing {
namespace {

TEST(CpuAllocations, AreCounted) {
  EXPECT_GT(count_allocations([] { Buffer::allocate(1); }), 0);
}

TEST(CpuAllocations, NoneInARun) {
  for (const int threads : {1, 2}) {
    const auto backend = make_cpu_backend(threads);
    for (const DType dtype : {DType::f32, DType::bf16}) {
      for (const OpCase& op : op_cases()) {
        RandomGraph g(threads, dtype, RandomGraph::Draw::continuous);
        g.output_with_gradients(op.build(g));
        BoundGraph bound(*backend, g);
        EXPECT_EQ(count_allocations([&] { bound.run(); }), 0) << op.name;
      }
    }
  }
}

TEST(CpuAllocations, NoneInAnUpdate) {
  const auto backend = make_cpu_backend(2);
  const auto array = [&] { return Array{DType::f32, backend->allocate(400'000)}; };
  const Update update{Adam{}, array(), 1, array().buffer, {array().buffer, array().buffer},
                      array()};
  const auto work = [&] {
    backend->scale(update.gradient, update.snapshot, 2, Backend::Write::add);
    backend->update(update);
  };
  EXPECT_EQ(count_allocations(work), 0);
}

}  // namespace
}  // namespace troupe::testing
