#include "runtime/graph/reference/reference_backend.h"
#include "tests/backends/backend_suite.h"

namespace troupe::testing {
namespace {

using reference::Numbers;

constexpr size_t kCount = 70'001;

Numbers noise(uint32_t seed) {
  std::mt19937 random(seed);
  Numbers numbers(kCount);
  for (double& number : numbers) number = std::normal_distribution()(random);
  return numbers;
}

/// Three updates, each made in `pieces` calls. Returns the values and the last snapshot.
std::array<Numbers, 2> train(Backend& backend, UpdateRule rule, DType wire, size_t pieces) {
  const Array values = upload(backend, DType::f32, noise(0));
  const std::array states{upload(backend, DType::f32, Numbers(kCount)),
                          upload(backend, DType::f32, Numbers(kCount))};
  const Array snapshot = upload(backend, wire, Numbers(kCount));
  for (uint32_t update = 0; update < 3; ++update) {
    std::visit([&](auto& held) { held.prepare(0.1, update); }, rule);
    const Array gradient = upload(backend, wire, noise(update + 1));
    for (size_t piece = 0; piece < pieces; ++piece) {
      const size_t first = kCount * piece / pieces;
      const auto part = [&](const Array& array) {
        return array.slice(first, kCount * (piece + 1) / pieces - first);
      };
      backend.update({rule,
                      part(gradient),
                      0.5F,
                      part(values).buffer,
                      {part(states[0]).buffer, part(states[1]).buffer},
                      part(snapshot)});
    }
    backend.finish();
  }
  return {download(backend, values), download(backend, snapshot)};
}

TEST_P(BackendSuite, UpdatesAsTheReferenceDoesHoweverTheValuesAreCut) {
  const std::vector<UpdateRule> rules{Sgd{},
                                      Sgd{0.9F, 1.7F, 0.01F},
                                      Adagrad{1e-3F, 0.01F},
                                      Adam{.epsilon = 1e-3F, .weight_decay = 0.01F},
                                      Adam{.decoupled_decay = 0.1F},
                                      MovingAverage{}};
  for (size_t r = 0; r < rules.size(); ++r) {
    for (const DType wire : {DType::f32, DType::bf16}) {
      SCOPED_TRACE("rule " + std::to_string(r) + ", " + std::string(to_string(wire)));
      const auto expected = train(*make_reference_backend(), rules[r], wire, 1);
      const auto actual = train(*backend, rules[r], wire, 1);
      EXPECT_LE(relative_error(actual[0], expected[0]), 1e-6);
      EXPECT_LE(relative_error(actual[1], expected[1]), wire == DType::f32 ? 1e-6 : 1e-3);
      EXPECT_TRUE(train(*backend, rules[r], wire, 7) == actual);
    }
  }
}

TEST_P(BackendSuite, ScalesConvertsAndAdds) {
  const auto scaled = [](Backend& on, DType to_type, DType from_type, Backend::Write write) {
    const Array to = upload(on, to_type, noise(1));
    const Array from = upload(on, from_type, noise(2));
    on.scale(to, from, 0.3F, write);
    return download(on, to);
  };
  for (const DType to : {DType::f32, DType::bf16}) {
    for (const DType from : {DType::f32, DType::bf16}) {
      for (const auto write : {Backend::Write::replace, Backend::Write::add}) {
        EXPECT_LE(relative_error(scaled(*backend, to, from, write),
                                 scaled(*make_reference_backend(), to, from, write)),
                  to == DType::f32 ? 1e-6 : 1e-3);
      }
    }
  }
}

}  // namespace
}  // namespace troupe::testing
