#include "runtime/cpu/cpu_backend.h"
#include "tests/backends/backend_suite.h"

namespace troupe::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(
    Cpu, BackendSuite,
    ::testing::Values(BackendUnderTest{"OneThread", [] { return make_cpu_backend(1); }},
                      BackendUnderTest{"ThreeThreads", [] { return make_cpu_backend(3); }}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace troupe::testing
