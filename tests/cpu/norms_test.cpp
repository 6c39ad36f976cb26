#include <gmock/gmock.h>

#include "runtime/cpu/cpu_backend.h"
#include "runtime/graph/fusion.h"
#include "runtime/graph/reference/reference_backend.h"
#include "tests/cpu/bound_graph.h"

namespace troupe::testing {
namespace {

enum class After : uint8_t { relu, clamp, relu_and_a_shortcut };

RandomGraph normed(uint32_t seed, After after) {
  RandomGraph g(seed, DType::f32, RandomGraph::Draw::continuous);
  const int64_t channels = g.channels();
  const Value x = g.variable({g.between(20, 300), channels});
  const Value scale = g.variable({channels});
  const Value y = batch_norm(g.graph, x, scale, g.variable({channels})).y;
  const Value least = constant(g.graph, {1, 1}, {-0.25F});
  const Value most = constant(g.graph, {1, 1}, {0.75F});
  const Value z = after == After::clamp ? map(g.graph, Function::clamp, {y, least, most})
                                        : activate(g.graph, y, Activation::relu);
  g.output_with_gradients(after == After::relu_and_a_shortcut ? add(g.graph, y, z) : z);
  return g;
}

TEST(CpuNorms, TakeInWhatFollowsUnlessTheirOwnResultIsNeeded) {
  for (const After after : {After::relu, After::clamp, After::relu_and_a_shortcut}) {
    Graph graph = normed(0, after).graph;
    graph.prune();
    const size_t before = graph.nodes().size();
    clamp_in_norms(graph);
    EXPECT_EQ(graph.nodes().size(), after == After::relu_and_a_shortcut ? before : 2);
  }
}

TEST(CpuNorms, AgreeWithTheReferenceWhateverFollows) {
  for (uint32_t seed = 0; seed < 18; ++seed) {
    const RandomGraph g = normed(seed, static_cast<After>(seed % 3));
    const auto expected = BoundGraph(*make_reference_backend(), g).results();
    const auto actual = BoundGraph(*make_cpu_backend(1 + seed % 2), g).results();
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_THAT(actual[i], ::testing::Pointwise(::testing::DoubleNear(2e-4), expected[i]))
          << seed;
  }
}

}  // namespace
}  // namespace troupe::testing
