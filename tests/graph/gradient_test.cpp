#include <gtest/gtest.h>

#include <numeric>

#include "runtime/graph/gradient.h"
#include "tests/graph/op_cases.h"
#include "tests/support/errors.h"

namespace troupe::testing {
namespace {

using reference::Numbers;

std::vector<Numbers> evaluate(const Graph& graph, const RandomGraph& g) {
  return reference::evaluate(graph, g.inputs, reference::Rounding::none);
}

/// The slope of sum(y * dy) along `direction`, from two evaluations close by.
double finite_difference(RandomGraph& g, const Graph& forward, size_t input,
                         const Numbers& direction) {
  constexpr double kStep = 1e-7;
  const Numbers start = g.inputs[input];
  const auto objective_at = [&](double step) {
    for (size_t i = 0; i < start.size(); ++i) g.inputs[input][i] = start[i] + step * direction[i];
    const Numbers y = reference::evaluate(forward, {g.inputs.begin(), g.inputs.end() - 1},
                                          reference::Rounding::none)[0];
    g.inputs[input] = start;
    return std::inner_product(y.begin(), y.end(), g.inputs.back().begin(), 0.0);
  };
  return (objective_at(kStep) - objective_at(-kStep)) / (2 * kStep);
}

size_t input_index(const Graph& graph, Value value) {
  return std::ranges::find(graph.inputs(), value, &Binding::value) - graph.inputs().begin();
}

std::vector<OpCase> differentiable_cases() {
  std::vector<OpCase> cases = op_cases();
  std::erase_if(cases, [](const OpCase& op) {
    RandomGraph g(0, DType::f32, RandomGraph::Draw::continuous);
    op.build(g);
    return g.variables.empty();
  });
  return cases;
}

class Gradient : public ::testing::TestWithParam<OpCase> {};

TEST_P(Gradient, AgreesWithFiniteDifferences) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    RandomGraph g(seed, DType::f32, RandomGraph::Draw::continuous);
    const Value y = GetParam().build(g);
    Graph forward = g.graph;
    forward.output(y, {});
    g.output_with_gradients(y);
    const std::vector<Numbers> outputs = evaluate(g.graph, g);

    for (size_t v = 0; v < g.variables.size(); ++v) {
      const Numbers& gradient = outputs[v + 1];
      Numbers direction(gradient.size());
      for (double& component : direction) component = g.between(-1000, 1000) / 1000.0;
      const double claimed =
          std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0);
      const double measured =
          finite_difference(g, forward, input_index(g.graph, g.variables[v]), direction);
      EXPECT_NEAR(claimed, measured, 1e-5 * (1 + std::abs(measured)))
          << "seed " << seed << ", variable " << v;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, Gradient, ::testing::ValuesIn(differentiable_cases()),
                         ::testing::PrintToStringParamName());

TEST(Gradients, RefuseAValueThatTheResultDoesNotDependOn) {
  Graph graph;
  const Value x = graph.input({DType::f32, {2, 3}}, {0});
  const Value unused = graph.input({DType::f32, {7}}, {1});
  const Value y = activate(graph, x, Activation::relu);
  EXPECT_THAT([&] { gradients(graph, y, x, {&unused, 1}); }, Refuses("no gradient", "[7]"));
}

}  // namespace
}  // namespace troupe::testing
