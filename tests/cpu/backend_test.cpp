#include <omp.h>
#include <xmmintrin.h>

#include <cmath>
#include <future>

#include "runtime/cpu/cpu_backend.h"
#include "runtime/graph/gradient.h"
#include "runtime/graph/reference/reference_backend.h"
#include "tests/backends/backend_suite.h"
#include "tests/cpu/bound_graph.h"
#include "tests/support/errors.h"

namespace troupe::testing {
namespace {

using ::testing::Each;

/// Two pooled convolutions around one of oneDNN's, a dense layer and a loss. Input 0 is the images,
/// and the output is the gradients' sum of squares.
RandomGraph small_net(DType dtype) {
  RandomGraph g(1, dtype, RandomGraph::Draw::continuous);
  const Slide same{3, 1, 1, 1};
  Value x = pooled_conv(g, g.constant({dtype, {6, 12, 12, 1}}), same, 20);
  x = conv(g.graph, x, g.variable({3, 3, 20, 32}), {}, {same, same});
  x = pooled_conv(g, activate(g.graph, x, Activation::relu), same, 16);
  x = matmul(g.graph, reshape(g.graph, x, {6, 144}), g.variable({144, 200}));
  x = matmul(g.graph, activate(g.graph, x, Activation::relu), g.variable({200, 10}));
  const Value losses =
      loss(g.graph, x, g.integers({DType::i32, {6}}, 0, 9), LossKind::cross_entropy);
  const Value seed = g.constant({DType::f32, {6}});
  g.graph.output(sum_squares(g.graph, gradients(g.graph, losses, seed, g.variables)), {0});
  return g;
}

/// Each width is new to oneDNN, so none comes from its cache of primitives.
int count_wrong_convolutions(DType dtype) {
  const auto backend = make_cpu_backend(1);
  const auto oracle = make_reference_backend();
  int wrong = 0;
  for (int width = 3; width < 150; ++width) {
    RandomGraph g(width, dtype, RandomGraph::Draw::whole);
    const Slide same{3, 1, 1, 1};
    const Value x = g.constant({dtype, {2, 4, width, 1}});
    g.graph.output(conv(g.graph, x, g.constant({dtype, {3, 3, 1, 6}}), {}, {same, same}), {0});
    BoundGraph actual(*backend, g);
    actual.run();
    wrong += static_cast<int>(actual.results() != BoundGraph(*oracle, g).results());
  }
  return wrong;
}

TEST(CpuBackend, SeveralCompileAtOnce) {
  auto other = std::async(std::launch::async, count_wrong_convolutions, DType::bf16);
  EXPECT_EQ(count_wrong_convolutions(DType::f32), 0);
  EXPECT_EQ(other.get(), 0);
}

TEST(CpuBackend, RefusesAThreadCountOutOfRange) {
  EXPECT_THAT([] { make_cpu_backend(0); }, Refuses("threads", "not 0"));
  EXPECT_THAT([] { make_cpu_backend(5000); }, Refuses("1024", "not 5000"));
}

TEST(CpuBackend, HonoursOneDnnsLimitOnInstructions) {
  const char* variable = std::getenv("ONEDNN_MAX_CPU_ISA");
  const std::string limit = variable != nullptr ? variable : "";
  std::string expected = "x86-64 baseline";
  if (limit != "SSE41" && __builtin_cpu_supports("avx2") != 0) {
    expected = limit != "AVX2" && __builtin_cpu_supports("avx512bw") != 0 ? "AVX-512" : "AVX2";
  }
  const bool has_bf16 = limit.empty() && __builtin_cpu_supports("avx512bf16") != 0;
  EXPECT_THAT(cpu_description(),
              ::testing::StartsWith(expected + (has_bf16 ? ", native" : ", emulated")));
  EXPECT_EQ(make_cpu_backend(1)->has_fast_bf16(), has_bf16);
}

TEST(CpuBackend, RefusesBuffersThatAreTooSmall) {
  Graph graph;
  graph.output(cast(graph, graph.input({DType::f32, {4}}, {0}), DType::bf16), {0});
  const auto backend = make_cpu_backend(1);
  const auto program = backend->compile(graph);
  const std::array eight_bytes{Buffer::allocate(8)};
  const std::array sixteen_bytes{Buffer::allocate(16)};
  EXPECT_THROW(program->run(eight_bytes, eight_bytes), std::out_of_range);
  EXPECT_THROW(program->run(sixteen_bytes, {}), std::out_of_range);
}

TEST(CpuBackend, GivesTheSameBitsAtAnyAlignment) {
  const auto backend = make_cpu_backend(1);
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const OpCase& op : op_cases()) {
      for (uint32_t seed = 0; seed < 6; ++seed) {
        RandomGraph g(seed, dtype, RandomGraph::Draw::continuous);
        g.output_with_gradients(op.build(g));
        EXPECT_TRUE(BoundGraph(*backend, g, seed + 1).results() ==
                    BoundGraph(*backend, g).results())
            << op.name << ", " << to_string(dtype) << ", seed " << seed;
      }
    }
  }
}

TEST(CpuBackend, RunsOnOtherThreadsBesideOtherBackEnds) {
  const RandomGraph g = small_net(DType::f32);
  for (const int threads : {1, 2}) {
    const std::array backends{make_cpu_backend(threads), make_cpu_backend(threads)};
    std::array nets{BoundGraph(*backends[0], g), BoundGraph(*backends[1], g)};
    const auto expected = nets[0].results();
    const auto repeat = [&](BoundGraph& net) {
      for (int i = 0; i < 5; ++i) EXPECT_EQ(net.results(), expected);
    };
    auto first = std::async(std::launch::async, repeat, std::ref(nets[0]));
    auto second = std::async(std::launch::async, repeat, std::ref(nets[1]));
    first.get();
    second.get();
  }
}

TEST(CpuBackend, FlushesDenormalsAndRestoresTheCallersSettings) {
  const unsigned mode = _mm_getcsr();
  omp_set_num_threads(7);
  for (const int threads : {1, 3}) {
    const auto backend = make_cpu_backend(threads);
    const Array tiny = upload(*backend, DType::f32, reference::Numbers(100'000, 1e-30));
    const Array tinier = upload(*backend, DType::f32, reference::Numbers(100'000, 1));
    backend->scale(tinier, tiny, 1e-10F, Backend::Write::replace);
    EXPECT_THAT(download(*backend, tinier), Each(0.0));
    EXPECT_EQ(_mm_getcsr() & ~_MM_EXCEPT_MASK, mode & ~_MM_EXCEPT_MASK);
    EXPECT_EQ(omp_get_max_threads(), 7);
  }
}

TEST(CpuBackend, ReportsAPixelThatIsNotFiniteInTheSumOfSquares) {
  const auto backend = make_cpu_backend(1);
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const RandomGraph sound = small_net(dtype);
    ASSERT_TRUE(std::isfinite(BoundGraph(*backend, sound).results()[0][0]));
    for (const double broken : {NAN, INFINITY, -INFINITY}) {
      for (const size_t pixel : {0, 13, 77, 500, 6 * 144 - 1}) {
        RandomGraph g = sound;
        g.inputs[0][pixel] = broken;
        EXPECT_FALSE(std::isfinite(BoundGraph(*backend, g).results()[0][0]))
            << broken << " at " << pixel << " in " << to_string(dtype);
      }
    }
  }
}

TEST(CpuBackend, MaxPoolsKeepNaNFromAnyCell) {
  const auto backend = make_cpu_backend(1);
  for (const bool follows_conv : {false, true}) {
    for (size_t cell = 0; cell < 4; ++cell) {
      RandomGraph g(0, DType::f32, RandomGraph::Draw::continuous);
      const Value x = g.variable({1, 2, 2, 1});
      g.inputs[0][cell] = NAN;
      g.output_with_gradients(follows_conv ? pooled_conv(g, x, {}, 1)
                                           : max_pool(g.graph, x, {{2, 2}, {2, 2}}));
      EXPECT_TRUE(std::isnan(BoundGraph(*backend, g).results()[0][0])) << "cell " << cell;
    }
  }
}

}  // namespace
}  // namespace troupe::testing
