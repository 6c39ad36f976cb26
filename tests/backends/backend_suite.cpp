#include "tests/backends/backend_suite.h"

#include <cmath>
#include <limits>

#include "runtime/core/error.h"

namespace troupe::testing {

void BackendSuite::SetUp() {
  try {
    backend = GetParam().make();
  } catch (const InputError& missing) {
    GTEST_SKIP() << missing.what();
  }
}

Array upload(Backend& backend, DType dtype, const reference::Numbers& numbers) {
  const Array host{dtype, Buffer::allocate(numbers.size() * size_of(dtype))};
  reference::store(numbers, host);
  Array array{dtype, backend.allocate(host.buffer.size())};
  backend.copy(array.buffer, host.buffer);
  backend.finish();
  return array;
}

reference::Numbers download(Backend& backend, const Array& array) {
  const Array host{array.dtype, Buffer::allocate(array.buffer.size())};
  backend.copy(host.buffer, array.buffer);
  backend.finish();
  return reference::load(host);
}

double relative_error(const reference::Numbers& actual, const reference::Numbers& expected) {
  double error = 0;
  double size = 1e-12;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : std::sqrt(error / size);
}

}  // namespace troupe::testing
