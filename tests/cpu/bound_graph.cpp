#include "tests/cpu/bound_graph.h"

#include <gtest/gtest.h>

namespace troupe::testing {
namespace {

constexpr size_t kMarginBytes = 256;
/// As floats these are NaN, so reading past a tensor shows too.
constexpr std::byte kFiller{0xff};

}  // namespace

BoundGraph::BoundGraph(Backend& backend, const RandomGraph& g, size_t shift)
    : program_(backend.compile(g.graph)) {
  const auto with_margins = [&](const TensorType& type) {
    const size_t start = kMarginBytes + shift * size_of(type.dtype);
    const Buffer whole = Buffer::allocate(start + type.bytes() + kMarginBytes);
    std::ranges::fill(whole.as<std::byte>(), kFiller);
    margins_.push_back(whole.slice(0, start));
    margins_.push_back(whole.slice(start + type.bytes(), kMarginBytes));
    return whole.slice(start, type.bytes());
  };
  for (const auto& [value, port] : g.graph.inputs()) {
    const TensorType& type = g.graph.type(value);
    reference::store(g.inputs[port.slot], {type.dtype, inputs_.emplace_back(with_margins(type))});
  }
  for (const Binding& output : g.graph.outputs()) {
    outputs_.push_back(with_margins(g.graph.type(output.value)));
    output_types_.push_back(g.graph.type(output.value).dtype);
  }
}

std::vector<reference::Numbers> BoundGraph::results() {
  run();
  for (const Buffer& margin : margins_) {
    EXPECT_EQ(std::ranges::count(margin.as<std::byte>(), kFiller), margin.size());
  }
  std::vector<reference::Numbers> numbers(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    numbers[i] = reference::load({output_types_[i], outputs_[i]});
  }
  return numbers;
}

Value sparse_variable(RandomGraph& g, const Shape& shape, int percent) {
  reference::Numbers numbers(element_count(shape));
  for (double& number : numbers) number = g.between(0, 99) < percent ? 2 * g.between(0, 1) - 1 : 0;
  return g.variables.emplace_back(g.given({g.dtype, shape}, std::move(numbers)));
}

Value pooled_conv(RandomGraph& g, Value x, const Slide& slide, int64_t filters) {
  const Value weights = g.variable({slide.size, slide.size, g.graph.type(x).columns(), filters});
  const Value y = conv(g.graph, x, weights, g.variable({filters}, DType::f32), {slide, slide});
  return max_pool(g.graph, activate(g.graph, y, Activation::relu), {{2, 2}, {2, 2}});
}

}  // namespace troupe::testing
