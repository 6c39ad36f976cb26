#include <cmath>

#include "runtime/graph/reference/reference_backend.h"
#include "runtime/models/model.h"
#include "tests/backends/backend_suite.h"

namespace troupe::testing {
namespace {

using reference::Numbers;

// On the relative error of a whole tensor.
constexpr double kF32Tolerance = 2e-5;
constexpr double kBf16Tolerance = 2e-2;

/// Runs a program twice, each time on buffers of its own, and returns the second run's outputs.
/// They start as NaN, so an element that is left out, or added to, shows.
std::vector<Numbers> run_case(Backend& backend, const RandomGraph& g) {
  const auto program = backend.compile(g.graph);
  const auto filled = [&](const Binding& binding, const Numbers& numbers) {
    const TensorType& type = g.graph.type(binding.value);
    Buffer buffer = backend.allocate_host(type.bytes());
    reference::store(numbers, {type.dtype, buffer});
    return buffer;
  };
  std::vector<Buffer> outputs;
  for (const bool is_rehearsal : {true, false}) {
    std::vector<Buffer> inputs;
    for (size_t i = 0; i < g.inputs.size(); ++i) {
      const Numbers& numbers = g.inputs[i];
      inputs.push_back(
          filled(g.graph.inputs()[i], is_rehearsal ? Numbers(numbers.size()) : numbers));
    }
    std::vector<Buffer> fresh;
    for (const Binding& output : g.graph.outputs()) {
      fresh.push_back(filled(output, Numbers(g.graph.type(output.value).size(), NAN)));
    }
    program->run(inputs, fresh);
    backend.finish();
    outputs = fresh;
  }
  std::vector<Numbers> results;
  for (const Binding& output : g.graph.outputs()) {
    results.push_back(
        reference::load({g.graph.type(output.value).dtype, outputs[output.port.slot]}));
  }
  return results;
}

void expect_agreement(Backend& backend, DType dtype, double tolerance) {
  const auto oracle = make_reference_backend();
  for (const OpCase& op : op_cases()) {
    const uint32_t trials = op.name.starts_with("conv") ? 40 : 10;
    for (uint32_t seed = 0; seed < trials; ++seed) {
      SCOPED_TRACE(op.name + ", seed " + std::to_string(seed));
      RandomGraph g(seed, dtype,
                    op.is_brittle ? RandomGraph::Draw::whole : RandomGraph::Draw::continuous);
      g.output_with_gradients(op.build(g));
      const std::vector<Numbers> expected = run_case(*oracle, g);
      const std::vector<Numbers> actual = run_case(backend, g);
      for (size_t i = 0; i < expected.size(); ++i) {
        const bool is_bf16 = g.graph.type(g.graph.outputs()[i].value).dtype == DType::bf16;
        EXPECT_LE(relative_error(actual[i], expected[i]), is_bf16 ? kBf16Tolerance : tolerance)
            << "output " << i;
      }
    }
  }
}

TEST_P(BackendSuite, NormalizesALargeBatchFarFromZero) {
  RandomGraph g(1, DType::f32, RandomGraph::Draw::continuous);
  const Value x = g.variable({70, 24, 24, 37});
  for (auto& number : g.inputs.back()) number += 100;
  const Value scale = g.variable({37});
  const Value y = batch_norm(g.graph, x, scale, g.variable({37})).y;
  g.output_with_gradients(activate(g.graph, y, Activation::tanh));
  const std::vector<Numbers> expected = run_case(*make_reference_backend(), g);
  const std::vector<Numbers> actual = run_case(*backend, g);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_LT(relative_error(actual[i], expected[i]), 1e-3) << "output " << i;
}

/// Integers, so every order of summation gives the same result, and maxima tie.
TEST_P(BackendSuite, ReducesLongAxesExactly) {
  for (const Shape& shape :
       {Shape{1, 300'001, 1}, {3, 20'000, 5}, {1, 3000, 70}, {700, 130, 1}, {2000, 3, 33}}) {
    for (const Reduction kind :
         {Reduction::sum, Reduction::minimum, Reduction::maximum, Reduction::place_of_maximum}) {
      RandomGraph g(1, DType::f32, RandomGraph::Draw::whole);
      const Value x = g.integers({DType::f32, shape}, -500, 500);
      g.graph.output(reduce(g.graph, x, kind, {false, true, false}), {0});
      EXPECT_TRUE(run_case(*backend, g) == run_case(*make_reference_backend(), g))
          << to_string(shape) << ", reduction " << static_cast<int>(kind);
    }
  }
}

TEST_P(BackendSuite, AccumulatesTheGradientOfManyRepeatedIndices) {
  for (const int row_count : {3, 256, 40'000}) {
    RandomGraph g(1, DType::f32, RandomGraph::Draw::whole);
    const Value table = g.variable({2, row_count, 5});
    const Value indices = g.integers({DType::f32, {30'000}}, -row_count, row_count - 1);
    g.output_with_gradients(take(g.graph, table, indices, 1));
    EXPECT_TRUE(run_case(*backend, g) == run_case(*make_reference_backend(), g)) << row_count;
  }
}

TEST_P(BackendSuite, SupportsBatchCountAbove65535) {
  RandomGraph g(1, DType::f32, RandomGraph::Draw::whole);
  const Value x = g.constant({DType::f32, {66'000, 8, 8}});
  g.graph.output(batch_matmul(g.graph, x, x, {.transpose_b = true}), {0});
  EXPECT_TRUE(run_case(*backend, g) == run_case(*make_reference_backend(), g));
}

TEST_P(BackendSuite, AgreesWithTheReferenceInFp32) {
  expect_agreement(*backend, DType::f32, kF32Tolerance);
}

TEST_P(BackendSuite, AgreesWithTheReferenceInBf16) {
  expect_agreement(*backend, DType::bf16, kBf16Tolerance);
}

/// One training step of a model with every kind of layer, with its parameters on the back end.
class ModelStep {
 public:
  static constexpr int64_t kBatch = 24;

  explicit ModelStep(Precision precision) : precision_(precision) {
    for (const Segment segment : kSegments) {
      values[segment].resize(model_.layout().size(segment));
      model_.layout().initialize(1, segment, 0, values[segment]);
    }
  }

  /// The three segments of the push, then the losses and the gradient's sum of squares.
  std::vector<Numbers> run(Backend& backend) const {
    const StepFields fields = model_.fields(kBatch);
    std::vector<Buffer> inputs;
    std::vector<Buffer> outputs;
    for (const Segment segment : kSegments) {
      const Numbers numbers(values[segment].begin(), values[segment].end());
      inputs.push_back(upload(backend, wire_type(segment, precision_.wire), numbers).buffer);
      outputs.push_back(backend.allocate(inputs.back().size()));
    }
    inputs.push_back(backend.make_resident(pixels()));
    inputs.push_back(batch(fields));
    outputs.push_back(backend.allocate_host(fields.report_bytes()));
    const auto program = backend.compile(model_.training_graph(kImages, kBatch, precision_));
    program->run(inputs, outputs);

    std::vector<Numbers> results;
    results.reserve(kSegments.size());
    for (const Segment segment : kSegments) {
      results.push_back(download(backend, {wire_type(segment, precision_.wire), outputs[segment]}));
    }
    for (const Field& field : {fields.losses, fields.gradient_squares}) {
      const std::span numbers = field.in<float>(outputs[kReportSlot]);
      results.emplace_back(numbers.begin(), numbers.end());
    }
    return results;
  }

  PerSegment<std::vector<float>> values;

 private:
  static inline const TensorType kImages{DType::u8, {kBatch, 20, 20, 1}};

  static Buffer pixels() {
    Buffer buffer = Buffer::allocate(kImages.bytes());
    std::mt19937 random(1);
    for (uint8_t& pixel : buffer.as<uint8_t>()) pixel = static_cast<uint8_t>(random());
    return buffer;
  }

  static Buffer batch(const StepFields& fields) {
    Buffer buffer = Buffer::allocate(fields.batch_bytes());
    for (int i = 0; i < kBatch; ++i) {
      fields.inputs[0].in<Pick>(buffer)[i] = {i, i % 3 - 1, 0, i % 2};
      fields.sample_weights.in<float>(buffer)[i] = 1.0F / kBatch;
      fields.targets.in<int32_t>(buffer)[i] = i % 10;
    }
    return buffer;
  }

  Precision precision_;
  Model model_{{{{ConvLayer{20, {5, 1, Padding::same}}},
                 {ActivationLayer{Activation::relu}},
                 {MaxPoolLayer{{2, 2}}},
                 {ConvLayer{50, {3}}},
                 {ActivationLayer{Activation::relu}},
                 {MaxPoolLayer{{2, 2}}},
                 {ConvLayer{16, {3, 1, Padding::same}}},
                 {BatchNormLayer{}},
                 {ActivationLayer{Activation::silu}},
                 {AveragePoolLayer{{2, 2}}},
                 {FlattenLayer{}},
                 {DenseLayer{100}},
                 {ActivationLayer{Activation::relu}},
                 {DropoutLayer{0.4F}},
                 {DenseLayer{10}}}},
               kImages,
               kBatch};
};

TEST_P(BackendSuite, TrainsAWholeModelAsTheReferenceDoes) {
  for (const DType compute : {DType::f32, DType::bf16}) {
    for (const DType wire : {DType::f32, DType::bf16}) {
      const ModelStep step({compute, wire});
      const std::vector<Numbers> expected = step.run(*make_reference_backend());
      const std::vector<Numbers> actual = step.run(*backend);
      // Rounding flips a few maxima and signs, and each flip moves a whole gradient.
      const double flips = 3 * std::sqrt(compute == DType::f32 ? kF32Tolerance : 4e-3);
      for (size_t i = 0; i < expected.size(); ++i) {
        const bool is_gradient = i == kWeights || i == kVectors;
        EXPECT_LE(relative_error(actual[i], expected[i]), is_gradient ? flips : kBf16Tolerance)
            << "result " << i << ", " << to_string(compute) << " over " << to_string(wire);
      }
    }
  }
}

TEST_P(BackendSuite, GivesTheSameBitsEachTime) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const ModelStep step({dtype, dtype});
    EXPECT_EQ(step.run(*backend), step.run(*GetParam().make())) << to_string(dtype);
  }
}

TEST_P(BackendSuite, ReportsANaNGradientInTheSumOfSquares) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    ModelStep step({dtype, dtype});
    step.values[kVectors][Layout::kBlock * 6] = NAN;  // The first bias of the last layer.
    EXPECT_TRUE(std::isnan(step.run(*backend).back()[0])) << to_string(dtype);
  }
}

}  // namespace
}  // namespace troupe::testing
