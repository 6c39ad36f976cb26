#include "runtime/roles/agenda.h"

#include <gtest/gtest.h>

namespace troupe {
namespace {

/// Takes the cut at the barrier, and says what it was for.
std::string cut_at_barrier(Agenda& agenda) {
  const std::optional<Cut> cut = agenda.begin_cut(agenda.barrier());
  if (!cut) return "none";
  agenda.cut_taken();
  return std::to_string(cut->lease) + (cut->pin ? " pin" : "") + (cut->save ? " save" : "");
}

TEST(Agenda, EvaluatesOneAtATimeOnWholeStepsAndSavesAtTheEnd) {
  Agenda agenda({.leases = 25, .evaluation_period = 10, .alignment = 4}, {});
  EXPECT_FALSE(agenda.begin_cut(11));
  for (const char* expected : {"12 pin", "20 pin", "25 pin save"}) {
    EXPECT_EQ(cut_at_barrier(agenda), expected);
    EXPECT_EQ(cut_at_barrier(agenda), "none");
    agenda.evaluation_finished();
  }
  EXPECT_FALSE(agenda.is_complete());
  agenda.save_finished(false);
  EXPECT_EQ(cut_at_barrier(agenda), "25 save");
  agenda.save_finished(true);
  EXPECT_TRUE(agenda.is_complete());
}

TEST(Agenda, EvaluatesARestoredCutOnlyIfItsPointIsMissing) {
  const Agenda::Rules rules{.leases = 25, .evaluation_period = 10};
  EXPECT_EQ(Agenda(rules, {10, true, false}).barrier(), 10);
  EXPECT_EQ(Agenda(rules, {10, true, true}).barrier(), 20);
  EXPECT_EQ(Agenda(rules, {11, true, false}).barrier(), 20);
  EXPECT_TRUE(Agenda(rules, {25, true, true}).is_complete());
}

TEST(Agenda, SavesBetweenEvaluationsThatFollowEachOtherAtOnce) {
  Agenda agenda({.leases = 100, .evaluation_period = 10}, {});
  EXPECT_EQ(cut_at_barrier(agenda), "10 pin");
  EXPECT_TRUE(agenda.request_save(20));
  EXPECT_EQ(cut_at_barrier(agenda), "none");
  agenda.evaluation_finished();
  EXPECT_EQ(cut_at_barrier(agenda), "20 pin save");
}

TEST(Agenda, StopsWithOneLastSaveAfterTheOneUnderWay) {
  Agenda agenda({.leases = 100, .alignment = 4}, {});
  EXPECT_TRUE(agenda.request_save(5));
  EXPECT_EQ(cut_at_barrier(agenda), "8 save");
  EXPECT_FALSE(agenda.request_save(9));
  agenda.stop(9);
  EXPECT_EQ(cut_at_barrier(agenda), "none");
  agenda.save_finished(true);
  EXPECT_FALSE(agenda.has_stopped());
  EXPECT_EQ(cut_at_barrier(agenda), "12 save");
  agenda.save_finished(true);
  EXPECT_TRUE(agenda.has_stopped());
}

}  // namespace
}  // namespace troupe
