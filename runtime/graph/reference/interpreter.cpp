#include "runtime/graph/reference/interpreter.h"

#include <algorithm>

#include "runtime/graph/reference/kernels.h"

namespace troupe::reference {
namespace {

template <class Body>
void with_elements(const Array& array, Body body) {
  switch (array.dtype) {
    case DType::f32: return body(array.buffer.as<float>());
    case DType::bf16: return body(array.buffer.as<BFloat16>());
    case DType::i32: return body(array.buffer.as<int32_t>());
    case DType::u8: return body(array.buffer.as<uint8_t>());
  }
}

/// BFloat16 converts only through float.
template <class T>
using Bridge = std::conditional_t<std::is_same_v<T, BFloat16>, float, T>;

void round_to(DType dtype, Numbers& numbers) {
  const Array stored{dtype, Buffer::allocate(numbers.size() * size_of(dtype))};
  store(numbers, stored);
  numbers = load(stored);
}

}  // namespace

Numbers load(const Array& array) {
  Numbers numbers;
  with_elements(array, [&]<class T>(std::span<T> elements) {
    for (const T element : elements) numbers.push_back(static_cast<Bridge<T>>(element));
  });
  return numbers;
}

void store(const Numbers& numbers, const Array& array) {
  with_elements(array, [&]<class T>(std::span<T> elements) {
    std::ranges::transform(numbers, elements.begin(),
                           [](double number) { return T(static_cast<Bridge<T>>(number)); });
  });
}

std::vector<Numbers> evaluate(const Graph& graph, const std::vector<Numbers>& inputs,
                              Rounding rounding) {
  std::vector<Numbers> values(graph.value_count());
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i].value.id] = inputs[i];

  for (const Node& node : graph.nodes()) {
    Call call;
    for (const Value value : node.inputs) call.in.push_back({graph.type(value), values[value.id]});
    for (const Value value : node.outputs) {
      values[value.id].resize(graph.type(value).size());
      call.out.push_back({graph.type(value), values[value.id]});
    }
    std::visit([&](const auto& op) { run(op, call); }, node.op);
    if (rounding == Rounding::none) continue;
    for (const Value value : node.outputs) round_to(graph.type(value).dtype, values[value.id]);
  }

  std::vector<Numbers> outputs;
  for (const Binding& output : graph.outputs()) outputs.push_back(values[output.value.id]);
  return outputs;
}

}  // namespace troupe::reference
