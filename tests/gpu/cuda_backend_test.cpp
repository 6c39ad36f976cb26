#include <future>

#include "runtime/devices/cuda_module.h"
#include "runtime/graph/reference/reference_backend.h"
#include "tests/backends/backend_suite.h"
#include "tests/support/errors.h"

namespace troupe::testing {
namespace {

using reference::Numbers;

BackendUnderTest cuda(std::string name, CudaKernels kernels) {
  return {std::move(name), [=] { return CudaModule::load().make_backend(0, kernels); }};
}

const BackendUnderTest kFastest = cuda("fastest", CudaKernels::fastest);
const BackendUnderTest kLibraries = cuda("libraries", CudaKernels::libraries);

/// What only a GPU back end can get wrong.
class CudaBackend : public BackendSuite {};

INSTANTIATE_TEST_SUITE_P(Cuda, BackendSuite, ::testing::Values(kFastest, kLibraries),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cuda, CudaBackend, ::testing::Values(kFastest, kLibraries),
                         ::testing::PrintToStringParamName());

/// Runs `g` on buffers from `allocate`.
std::vector<Numbers> run_on(Backend& backend, const RandomGraph& g,
                            const std::function<Buffer(size_t)>& allocate = Buffer::allocate) {
  std::vector<Buffer> inputs;
  for (const Binding& input : g.graph.inputs()) {
    const TensorType& type = g.graph.type(input.value);
    const Array given = upload(backend, type.dtype, g.inputs[input.port.slot]);
    backend.copy(inputs.emplace_back(allocate(type.bytes())), given.buffer);
    backend.finish();
  }
  std::vector<Buffer> outputs;
  for (const Binding& output : g.graph.outputs()) {
    outputs.push_back(allocate(g.graph.type(output.value).bytes()));
  }
  const auto program = backend.compile(g.graph);
  program->run(inputs, outputs);
  std::vector<Numbers> results;
  for (const auto& [value, port] : g.graph.outputs()) {
    results.push_back(download(backend, {g.graph.type(value).dtype, outputs[port.slot]}));
  }
  return results;
}

/// A convolution and a dense layer, whose sums are long enough to be cut over many blocks.
RandomGraph two_layers(int64_t batch, int64_t channels) {
  RandomGraph g(1, DType::f32, RandomGraph::Draw::whole);
  const Slide same{3, 1, 1, 1};
  const Value x = g.variable({batch, 24, 24, channels});
  const Value weights = g.variable({3, 3, channels, 8});
  const Value sums = conv(g.graph, x, weights, g.variable({8}), {same, same});
  const Value pooled =
      max_pool(g.graph, activate(g.graph, sums, Activation::relu), {{2, 2}, {2, 2}});
  const Value rows = reshape(g.graph, pooled, {batch, 12 * 12 * 8});
  g.output_with_gradients(matmul(g.graph, rows, g.variable({12 * 12 * 8, 10})));
  return g;
}

TEST_P(CudaBackend, AddsUpLongSumsExactly) {
  for (const int channels : {1, 8}) {
    const RandomGraph g = two_layers(130, channels);
    EXPECT_TRUE(run_on(*backend, g) == run_on(*make_reference_backend(), g)) << channels;
  }
}

/// Small shapes take the product kernel, and large ones the libraries.
TEST_P(CudaBackend, RoundsToTf32OnlyWhereTheGraphAllowsIt) {
  if (!backend->has_tf32()) GTEST_SKIP() << "this GPU has no TF32";
  constexpr double kTf32Tolerance = 2e-3;
  const Slide same{3, 1, 1, 1};
  const std::vector<std::function<Value(RandomGraph&, int64_t)>> products{
      [](RandomGraph& g, int64_t size) {
        return matmul(g.graph, g.variable({2 * size, 2 * size}), g.variable({2 * size, size}));
      },
      [](RandomGraph& g, int64_t size) {
        return batch_matmul(g.graph, g.variable({3, size, size}), g.variable({3, size, size}), {});
      },
      [&](RandomGraph& g, int64_t size) {
        return conv(g.graph, g.variable({size / 8, 16, 16, 64}), g.variable({3, 3, 64, 64}), {},
                    {same, same});
      }};
  for (size_t index = 0; index < products.size(); ++index) {
    for (const int64_t size : {64, 256}) {
      SCOPED_TRACE(fmt::format("product {}, size {}", index, size));
      RandomGraph g(1, DType::f32, RandomGraph::Draw::continuous);
      g.graph.output(products[index](g, size), {0});
      const Numbers expected = run_on(*make_reference_backend(), g)[0];
      EXPECT_LT(relative_error(run_on(*backend, g)[0], expected), 2e-6);
      g.graph.set_allows_tf32(true);
      const double tf32_error = relative_error(run_on(*backend, g)[0], expected);
      EXPECT_GT(tf32_error, 2e-5);
      EXPECT_LT(tf32_error, kTf32Tolerance);
    }
  }
}

TEST_P(CudaBackend, SumsTheSquaresOfManyLargeTensors) {
  RandomGraph g(1, DType::f32, RandomGraph::Draw::whole);
  std::vector<Value> tensors{g.constant({DType::bf16, {900'001}})};
  for (int64_t i = 1; i < 70; ++i) tensors.push_back(g.constant({DType::f32, {i * 301}}));
  g.graph.output(sum_squares(g.graph, tensors), {0});
  EXPECT_EQ(run_on(*backend, g), run_on(*make_reference_backend(), g));
}

TEST_P(CudaBackend, TakesBuffersFromAnyMemoryAtAnyAlignment) {
  const std::vector<std::function<Buffer(size_t)>> memories{
      Buffer::allocate, [&](size_t bytes) { return backend->allocate_host(bytes); },
      [&](size_t bytes) { return backend->allocate(bytes); }};
  RandomGraph gather(1, DType::f32, RandomGraph::Draw::whole);
  const Value images = gather.integers({DType::u8, {3, 200, 200, 1}}, 0, 255);
  const Value picks = gather.given({DType::i32, {1, kPickWords}}, {2, 1, -1, 1});
  gather.graph.output(gather_images(gather.graph, images, picks, 1, DType::f32), {0});
  for (const RandomGraph& g : {gather, two_layers(3, 3)}) {
    const auto expected = run_on(*make_reference_backend(), g);
    for (size_t m = 0; m < memories.size(); ++m) {
      for (const size_t offset : {0, 4}) {
        const auto shifted = [&](size_t bytes) {
          return memories[m](offset + bytes).slice(offset, bytes);
        };
        EXPECT_TRUE(run_on(*backend, g, shifted) == expected) << "memory " << m << " + " << offset;
      }
    }
  }
}

TEST_P(CudaBackend, ComesAndGoesWhileOthersCompileAndRun) {
  const RandomGraph g = two_layers(4, 8);
  const auto expected = run_on(*make_reference_backend(), g);
  const auto agreements = [&] {
    int count = 0;
    for (int round = 0; round < 5; ++round) count += run_on(*GetParam().make(), g) == expected;
    return count;
  };
  std::array<std::future<int>, 4> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, agreements);
  for (auto& thread : threads) EXPECT_EQ(thread.get(), 5);
}

TEST_P(CudaBackend, NamesTheNeedWhenMemoryRunsOutAndCarriesOn) {
  EXPECT_THAT([&] { backend->allocate(size_t{1} << 42U); },
              Refuses("GPU 0 is out of memory", "4194304.0 MiB more", "free"));
  EXPECT_EQ(download(*backend, {DType::f32, backend->allocate(8)}), Numbers(2));
}

TEST_P(CudaBackend, RefusesAGpuThatIsNotThere) {
  EXPECT_THAT([] { CudaModule::load().make_backend(99); }, Refuses("no GPU 99"));
}

}  // namespace
}  // namespace troupe::testing
