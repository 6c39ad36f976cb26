#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/graph/fusion.h"
#include "runtime/graph/memory_plan.h"
#include "tests/graph/op_cases.h"

namespace troupe::testing {
namespace {

/// Marks each arena byte with the value that last wrote it, and checks the marks at each read.
void expect_no_value_is_overwritten(const Graph& graph) {
  const MemoryPlan plan = plan_memory(graph);
  std::vector<int> arena(plan.arena_bytes, -1);
  const auto bytes_of = [&](Value value) {
    const auto [area, port] = plan.locations[value.id];
    if (area != Location::Area::arena) return std::span<int>();
    EXPECT_EQ(port.offset_bytes % MemoryPlan::kAlignment, 0);
    return std::span(arena).subspan(port.offset_bytes, graph.type(value).bytes());
  };
  std::map<Value, int> marks;
  for (const Node& node : graph.nodes()) {
    const bool is_view = std::holds_alternative<Reshape>(node.op);
    for (const Value output : node.outputs) {
      marks[output] = is_view ? marks[node.inputs[0]] : output.id;
      if (!is_view) std::ranges::fill(bytes_of(output), output.id);
    }
    for (const Value input : node.inputs) {
      EXPECT_EQ(std::ranges::count(bytes_of(input), marks[input]), bytes_of(input).size());
    }
  }
}

TEST(MemoryPlan, KeepsEachValueUntilItsLastUse) {
  for (const OpCase& op : op_cases()) {
    RandomGraph g(1, DType::f32, RandomGraph::Draw::whole);
    Value y = op.build(g);
    for (int depth = 0; depth < 3; ++depth) {
      const Value flat = reshape(g.graph, y, {g.graph.type(y).size()});
      y = add(g.graph, flat, activate(g.graph, flat, Activation::gelu));
    }
    g.output_with_gradients(y);
    expect_no_value_is_overwritten(fuse(g.graph, [](const Graph&, const Node&) { return true; }));
  }
}

TEST(MemoryPlan, RunsAChainInTwoBuffers) {
  Graph graph;
  Value x = graph.input({DType::f32, {256}}, {});
  for (int i = 0; i < 10; ++i) x = activate(graph, x, Activation::tanh);
  graph.output(x, {});
  EXPECT_EQ(plan_memory(graph).arena_bytes, 2 * 1024);
  EXPECT_EQ(plan_memory(graph, Reuse::never).arena_bytes, 9 * 1024);
}

template <class Kind>
int count_of(const Graph& graph) {
  return std::ranges::count_if(
      graph.nodes(), [](const Node& node) { return std::holds_alternative<Kind>(node.op); });
}

TEST(Fusion, MergesAConvolutionWithItsPoolAndActivationIfTheBackEndAccepts) {
  RandomGraph g(1, DType::f32, RandomGraph::Draw::whole);
  const std::vector<OpCase> cases = op_cases();
  g.output_with_gradients(std::ranges::find(cases, "conv_relu_pool", &OpCase::name)->build(g));
  const Graph fused = fuse(g.graph, [](const Graph&, const Node&) { return true; });
  EXPECT_EQ(count_of<PooledConv>(fused) + count_of<PooledConvInputGrad>(fused) +
                count_of<PooledConvWeightGrad>(fused),
            3);
  EXPECT_EQ(count_of<Conv>(fused) + count_of<MaxPoolGrad>(fused) + count_of<Activate>(fused), 0);

  const Graph plain = fuse(g.graph, [](const Graph&, const Node&) { return false; });
  EXPECT_EQ(count_of<Conv>(plain) + count_of<MaxPoolGrad>(plain) + count_of<Activate>(plain), 3);
}

}  // namespace
}  // namespace troupe::testing
