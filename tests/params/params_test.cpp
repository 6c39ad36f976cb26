#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "runtime/graph/reference/reference_backend.h"
#include "runtime/params/applied_set.h"
#include "runtime/params/parameter_store.h"
#include "runtime/params/schedule.h"

namespace troupe::testing {
namespace {

RC_GTEST_PROP(AppliedSet, ActsAsASet, (uint8_t start, const std::vector<uint8_t>& runs)) {
  AppliedSet set(start);
  std::set<uint64_t> model;
  for (uint64_t lease = 0; lease < start; ++lease) model.insert(lease);
  for (const uint64_t first : runs) {
    for (uint64_t lease = first; lease < first + 9; ++lease) {
      set.insert(lease);
      model.insert(lease);
    }
  }
  RC_ASSERT(set.size() == model.size());
  RC_ASSERT(!model.contains(set.low_water()));
  for (uint64_t lease = 0; lease < 300; ++lease)
    RC_ASSERT(set.contains(lease) == model.contains(lease));
}

RC_GTEST_PROP(Layout, SharesAreEvenAndStartFromTheSameValues,
              (uint16_t dominant, uint8_t shard_count)) {
  const int shards = shard_count % 20 + 1;
  Layout layout;
  layout.add({"small", {3}, kWeights, {0, 1}});
  layout.add({"dominant", {dominant + 1}, kWeights, {0, 1}});
  std::vector<float> whole(layout.size(kWeights));
  layout.initialize(7, kWeights, 0, whole);

  std::vector<float> joined;
  for (int shard = 0; shard < shards; ++shard) {
    const Range range = layout.range(kWeights, shard, shards);
    RC_ASSERT(range.count <= whole.size() / shards + Layout::kBlock);
    std::vector<float> share(range.count);
    layout.initialize(7, kWeights, range.first, share);
    joined.append_range(share);
  }
  RC_ASSERT(joined == whole);
}

TEST(Schedule, WarmsUpAndThenDecays) {
  Schedule schedule{Schedule::Decay::linear, 2, 0.2};
  EXPECT_DOUBLE_EQ(schedule.factor(0, 0.5, 10), 0.25);
  EXPECT_DOUBLE_EQ(schedule.factor(2, 2.5, 10), 1);
  EXPECT_DOUBLE_EQ(schedule.factor(6, 6.5, 10), 0.6);
  schedule.decay = Schedule::Decay::cosine;
  EXPECT_NEAR(schedule.factor(4, 4.5, 10), 0.2 + 0.8 * 0.853553, 1e-6);
  schedule = {.decay = Schedule::Decay::step, .step_every = 0.1, .step_factor = 0.5};
  EXPECT_DOUBLE_EQ(schedule.factor(0.3, 0.4, 10), 0.125);
}

/// Two weights, of which the second is frozen, and a statistic. All start at 1.
class SmallStore : public ::testing::Test {
 protected:
  SmallStore() {
    layout.add({"free", {1}});
    layout.add({.name = "frozen", .shape = {1}, .is_frozen = true});
    layout.add({.name = "mean", .shape = {1}, .segment = kStatistics, .momentum = 0.5});
    store.emplace(make_reference_backend(), layout, 0, 1, Sgd{.weight_decay = 0.5F});
    store->load([](const Stretch& stretch) {
      std::ranges::fill(stretch.numbers.as<float>(), 1 - stretch.plane.index);
    });
  }

  Gradient gradient(float value, uint32_t samples, float clip = 1) const {
    Gradient made{{}, samples, clip};
    for (const Segment segment : kSegments) {
      made.values.segments[segment] = Buffer::allocate(layout.bytes(segment, DType::f32));
      std::ranges::fill(made.values.segments[segment].as<float>(), value);
    }
    return made;
  }

  static float first(const Values& values, Segment segment, size_t index = 0) {
    return values.segments[segment].as<float>()[index];
  }

  Layout layout;
  std::optional<ParameterStore> store;
};

TEST_F(SmallStore, AppliesTheMeanOverSamplesAndClipsOnlyGradients) {
  store->add(gradient(2, 3));
  store->add(gradient(12, 1, 0.5F));
  store->apply({.rate = 0.1, .batch_count = 1});
  const Values& values = store->current(DType::f32);
  EXPECT_FLOAT_EQ(first(values, kWeights), 1 - 0.1 * ((3 * 2 + 6) / 4.0 + 0.5));
  EXPECT_FLOAT_EQ(first(values, kStatistics), (1 + (3 * 2 + 12) / 4.0) / 2);
  EXPECT_EQ(first(values, kWeights, Layout::kBlock), 1) << "frozen";
}

TEST_F(SmallStore, NeverChangesWhatItHandedOut) {
  const Values before = store->current(DType::f32);
  const Buffer captured = store->capture()[0].numbers;
  for (uint64_t update = 0; update < 4; ++update) {
    const float last = first(store->current(DType::f32), kWeights);
    store->add(gradient(1, 1));
    store->apply({update, 0.1});
    EXPECT_EQ(first(store->previous(DType::f32), kWeights), last);
  }
  EXPECT_EQ(first(before, kWeights), 1);
  EXPECT_EQ(captured.as<float>()[0], 1);
  EXPECT_LT(first(store->current(DType::f32), kWeights), 0.5);
}

TEST_F(SmallStore, KnowsAGradientOfAnotherSize) {
  Gradient wrong = gradient(1, 1);
  EXPECT_TRUE(store->fits(wrong.values));
  wrong.values.wire = DType::bf16;
  EXPECT_FALSE(store->fits(wrong.values));
}

}  // namespace
}  // namespace troupe::testing
