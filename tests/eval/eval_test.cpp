#include <gtest/gtest.h>

#include <algorithm>

#include <random>

#include "runtime/eval/auc.h"
#include "runtime/eval/check.h"

namespace troupe {
namespace {

TEST(Evaluation, IsTheSameInAnyOrderAndWithRepeats) {
  // Added in another order, these losses give another sum.
  const std::array<Tally, 3> tallies{{{1, 1, 1, 1e16}, {2, 2, 0, 1}, {5, 5, 5, -1e16}}};
  std::array<size_t, 3> order{0, 1, 2};
  do {
    Evaluation evaluation(3);
    for (const size_t unit : order) {
      EXPECT_FALSE(evaluation.is_complete());
      evaluation.add(unit, tallies.at(unit));
      evaluation.add(unit, tallies.at(unit));
    }
    ASSERT_TRUE(evaluation.is_complete());
    EXPECT_EQ(evaluation.metrics(), (Metrics{{"accuracy", 0.75}, {"loss", 0}}));
  } while (std::ranges::next_permutation(order).found);
}

TEST(Auc, CountsPairsAcrossUnitsAndTiesAsHalves) {
  std::mt19937 random(1);
  std::vector<ScoredSample> all(1009);
  for (ScoredSample& sample : all) {
    sample.label = random() % 2;
    sample.score = (random() % 2 == 0 ? -1 : 1) * float(random() % 50) + 10.0F * sample.label;
  }
  double ordered = 0;
  double pairs = 0;
  for (const ScoredSample& click : all) {
    for (const ScoredSample& other : all) {
      if (click.label <= other.label) continue;
      ++pairs;
      ordered += click.score > other.score ? 1 : (click.score == other.score ? 0.5 : 0);
    }
  }
  // The larger count has scores rounded, which these small whole numbers survive.
  for (const uint64_t count : {uint64_t{1009}, uint64_t{1} << 30U}) {
    Evaluation evaluation(2, make_auc_scoreboard(count));
    evaluation.add(1, {.detail = Buffer::holding(std::vector(all.begin() + 9, all.end()))});
    evaluation.add(0, {.detail = Buffer::holding(std::vector(all.begin(), all.begin() + 9))});
    EXPECT_DOUBLE_EQ(evaluation.metrics().at("auc"), ordered / pairs);
  }
}

TEST(Check, AggregatesTheSeriesAndIncludesItsBounds) {
  Series series;
  for (const double loss : {9, 1, 2, 4}) series.push_back({0, {{"loss", loss}}});
  for (const auto& [aggregate, expected] : std::map<Aggregate, double>{{Aggregate::last, 4},
                                                                       {Aggregate::mean, 4},
                                                                       {Aggregate::median, 3},
                                                                       {Aggregate::min, 1},
                                                                       {Aggregate::max, 9},
                                                                       {Aggregate::var, 9.5}}) {
    const auto verdicts = judge(
        {{"loss", aggregate, expected, expected}, {"loss", aggregate, expected + 1e-9}}, series);
    EXPECT_TRUE(verdicts[0].passed());
    EXPECT_FALSE(verdicts[1].passed());
  }
  EXPECT_FALSE(judge({{"accuracy"}}, series)[0].passed());
  EXPECT_TRUE(judge({{.metric = "accuracy", .passes_if_missing = true}}, series)[0].passed());
  EXPECT_FALSE(judge(Check{"loss", Aggregate::min}, {1, NAN, 2}).passed());
}

TEST(Check, RoundsOnlyWhenAskedAndNeverPastAnExactValue) {
  EXPECT_FALSE(judge(Check{.most = 1}, {1.009}).passed());
  EXPECT_TRUE(judge(Check{.most = 1, .decimals = 2}, {1.009}).passed());
  EXPECT_EQ(judge(Check{.decimals = 2, .rounds_up = true}, {0.991}).value, 1);
  for (int hundredths = 0; hundredths < 1000; ++hundredths) {
    for (const bool up : {false, true})
      EXPECT_EQ(judge(Check{.decimals = 2, .rounds_up = up}, {hundredths / 100.0}).value,
                hundredths / 100.0);
  }
}

}  // namespace
}  // namespace troupe
