#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>

#include "runtime/graph/backend.h"
#include "tests/graph/op_cases.h"

// What every back end must do. A back end's test program instantiates these suites.
namespace troupe::testing {

struct BackendUnderTest {
  std::string name;
  /// Throws InputError, and the tests are skipped with its message, if the hardware is missing.
  std::function<std::unique_ptr<Backend>()> make;

  friend std::ostream& operator<<(std::ostream& out, const BackendUnderTest& subject) {
    return out << subject.name;
  }
};

class BackendSuite : public ::testing::TestWithParam<BackendUnderTest> {
 protected:
  void SetUp() override;

  std::unique_ptr<Backend> backend;
};

/// The numbers as an array in the back end's memory, and back.
Array upload(Backend& backend, DType dtype, const reference::Numbers& numbers);
reference::Numbers download(Backend& backend, const Array& array);

/// |actual - expected| / |expected|. Infinite if anything is NaN.
double relative_error(const reference::Numbers& actual, const reference::Numbers& expected);

}  // namespace troupe::testing
