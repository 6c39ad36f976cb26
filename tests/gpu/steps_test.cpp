#include "gpu/steps.h"

#include <gtest/gtest.h>

namespace troupe::gpu {
namespace {

using Dependencies = std::vector<std::vector<int>>;

const char kTensors[4] = {};
const void* const kA = &kTensors[0];
const void* const kB = &kTensors[1];
const void* const kC = &kTensors[2];
const void* const kD = &kTensors[3];

TEST(Steps, ThatOnlyShareInputsRunSideBySide) {
  EXPECT_EQ(find_dependencies({{{}, {kA}}, {{kA}, {kB}}, {{kA}, {kC}}, {{kB, kC}, {kD}}}),
            (Dependencies{{}, {0}, {0}, {2, 1}}));
}

TEST(Steps, DoNotWaitTwiceForTheSameWork) {
  EXPECT_EQ(find_dependencies({{{}, {kA}}, {{kA}, {kB}}, {{kB}, {kC}}, {{kA, kC}, {kD}}}),
            (Dependencies{{}, {0}, {1}, {2}}));
}

TEST(Steps, WaitForTheLastWriter) {
  EXPECT_EQ(find_dependencies({{{kD}, {kA}}, {{}, {kA}}, {{kA}, {kB}}}),
            (Dependencies{{}, {0}, {1}}));
}

}  // namespace
}  // namespace troupe::gpu
