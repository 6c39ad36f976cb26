#include "runtime/roles/lease_book.h"

#include <gmock/gmock.h>

namespace troupe {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// A book with workers 0 and 1, and a clock.
struct Script {
  explicit Script(LeaseBook::Rules rules = {}) : book(rules, 0) {
    book.add_worker(0);
    book.add_worker(1);
    wait({});
  }

  std::vector<uint64_t> held(WorkerId worker) const {
    std::vector<uint64_t> indices;
    for (const Lease& lease : book.leases_of(worker)) indices.push_back(lease.index);
    return indices;
  }

  /// Settles the worker's first lease.
  void finish(WorkerId worker, bool was_refused = false) {
    EXPECT_TRUE(book.settle(worker, {book.leases_of(worker).at(0), was_refused}, now));
    book.grant(barrier, now);
  }

  void wait(Duration length) {
    now += length;
    book.expire(now);
    book.grant(barrier, now);
  }

  LeaseBook book;
  Time now{};
  uint64_t barrier = 100;
};

TEST(LeaseBook, SpreadsLeasesAndStopsAtTheBarrier) {
  Script script;
  EXPECT_THAT(script.held(0), ElementsAre(0, 2));
  script.barrier = 5;
  script.finish(1);
  script.finish(1);
  EXPECT_THAT(script.held(1), ElementsAre(4));
  EXPECT_EQ(script.book.applied().low_water(), 0);
}

TEST(LeaseBook, OpensASyncStepOnlyWhenTheLastIsWhole) {
  Script script({Consistency::sync, 2});
  script.finish(0);
  EXPECT_THAT(script.held(0), IsEmpty());
  script.finish(1);
  EXPECT_THAT(script.held(0), ElementsAre(2));
  EXPECT_EQ(script.book.leases_of(1).at(0).version, 2);
}

TEST(LeaseBook, LetsSspRunOnlySoFarAheadOfItsOldestLease) {
  Script script({.consistency = Consistency::ssp, .step_leases = 2, .slack = 2, .slots = 1});
  while (!script.held(1).empty()) script.finish(1);
  EXPECT_EQ(script.book.next_lease(), 5);
}

TEST(LeaseBook, GivesLateWorkToASecondWorkerAndTheFirstToFinishEndsIt) {
  Script script;
  script.barrier = 4;
  script.wait(100ms);
  script.finish(1);
  script.finish(1);
  script.wait(200ms);
  EXPECT_THAT(script.held(1), IsEmpty());
  script.wait(100ms);
  EXPECT_THAT(script.held(1), ElementsAre(2, 0));
  const Lease overtaken = script.book.leases_of(0).at(1);
  script.finish(1);
  EXPECT_THAT(script.held(0), ElementsAre(0));
  EXPECT_FALSE(script.book.settle(0, {overtaken}, script.now));
}

TEST(LeaseBook, PutsALostWorkersLeasesFirst) {
  Script script;
  script.book.remove_worker(0);
  script.finish(1);
  EXPECT_THAT(script.held(1), ElementsAre(0, 3));
}

TEST(LeaseBook, PassesRefusedWorkOnAndAfterASecondRefusalWaitsForIt) {
  Script script({.slots = 1});
  script.finish(0, true);
  EXPECT_THAT(script.held(0), ElementsAre(2));
  script.finish(1);
  EXPECT_THAT(script.held(1), ElementsAre(0));
  script.finish(1, true);
  EXPECT_THAT(script.held(1), IsEmpty());
  script.finish(0);
  EXPECT_THAT(script.held(0), ElementsAre(0));
  script.finish(0);
  EXPECT_THAT(script.held(1), ElementsAre(4));
}

}  // namespace
}  // namespace troupe
