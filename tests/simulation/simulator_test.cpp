#include <gmock/gmock.h>

#include "runtime/simulation/stand_in.h"
#include "runtime/store/memory_store.h"
#include "tests/simulation/ledger.h"

namespace troupe::testing {
namespace {

using ::testing::HasSubstr;

/// 200 leases of 100 ms on 4 workers and 2 shards, under the ledger's eye.
class Scripted : public ::testing::Test {
 protected:
  Scripted() {
    job.cluster = {.workers = 4, .shards = 2};
    job.train.batch_size = 1;
    job.scenario.step_ms = 100;
    job.checkpoint = {.every_seconds = 1, .is_automatic = false};
  }

  JobResult run(uint64_t samples = 200) {
    Ledger ledger(job, plan_of(job.train, samples));
    JobResult result =
        simulate({ledger.workload(), ledger.store(), {&ledger}}, ledger.network_options()).result;
    if (!result.failure) ledger.check_end(result);
    EXPECT_EQ(ledger.violation(), "");
    return result;
  }

  void script(Fault::Kind kind, double at, double seconds, std::vector<NodeName> nodes = {}) {
    job.scenario.faults.push_back({kind, at, seconds, std::move(nodes)});
  }

  Job job;
};

TEST_F(Scripted, AQuietRunRepeatsNothing) {
  const JobResult result = run();
  EXPECT_EQ(result.state(), "succeeded");
  EXPECT_EQ(result.work.repeated_leases + result.work.refused_leases + result.recoveries, 0);
  EXPECT_NEAR(result.train_seconds, 5, 0.4);
}

TEST_F(Scripted, TheSeedDecidesTheTrace) {
  job.scenario.random_faults = 10;
  const std::string first = run().trace_hash;
  EXPECT_EQ(run().trace_hash, first);
  job.scenario.seed = 1;
  EXPECT_NE(run().trace_hash, first);
}

TEST_F(Scripted, NodesMayStartInAnyOrder) {
  std::array roles{Role::coordinator, Role::shard, Role::worker};
  job.cluster = {.workers = 1, .shards = 1};
  do {
    job.scenario.faults.clear();
    for (size_t i = 0; i < roles.size(); ++i)
      script(Fault::Kind::crash, 0, 3.0 * i, {{roles.at(i)}});
    EXPECT_EQ(run(10).state(), "succeeded");
  } while (std::ranges::next_permutation(roles).found);
}

TEST_F(Scripted, ARestartedShardCostsTheWorkSinceTheLastCheckpoint) {
  script(Fault::Kind::crash, 2.8, 0.5, {{Role::shard, 1}});
  const JobResult result = run();
  EXPECT_EQ(result.recoveries, 1);
  EXPECT_GT(result.work.redone_leases, 0);
  EXPECT_LT(result.work.redone_leases, 50);
}

TEST_F(Scripted, ALostWorkerCostsOnlyItsLeases) {
  script(Fault::Kind::crash, 1.5, 1000, {{Role::worker, 2}});
  const JobResult result = run();
  EXPECT_EQ(result.recoveries, 0);
  EXPECT_THAT(result.work.repeated_leases, ::testing::AllOf(::testing::Ge(1), ::testing::Le(8)));
}

TEST_F(Scripted, AStragglerDoesNotHoldUpTheEnd) {
  job.scenario.stragglers[0] = 1000;
  for (const Consistency consistency : {Consistency::async, Consistency::ssp, Consistency::sync}) {
    job.train.consistency = consistency;
    // Its first lease alone would take 100 s.
    EXPECT_LT(run(40).train_seconds, 10);
  }
}

TEST_F(Scripted, AFrozenHolderOfTheLastLeaseDoesNotHoldUpTheEnd) {
  script(Fault::Kind::freeze, 0.15, 100, {{Role::worker, 0}});
  EXPECT_LT(run(8).train_seconds, 2);
}

TEST_F(Scripted, MoreWorkersThanLeases) {
  job.cluster.workers = 12;
  for (const Consistency consistency : {Consistency::async, Consistency::sync}) {
    job.train.consistency = consistency;
    EXPECT_EQ(run(3).samples, 3);
  }
}

TEST_F(Scripted, ASlowShardFillsNoQueueAndLosesNoWorker) {
  job.cluster = {.workers = 16, .shards = 1, .queue_bytes = 4000};
  job.scenario.update_ms = 1000;
  struct : Observer {
    void on_notice(const Notice& notice) override {
      EXPECT_EQ(notice.level, Notice::Level::info) << notice.text;
    }
  } no_warnings;
  Ledger ledger(job, plan_of(job.train, 200));
  ledger.check_end(
      simulate({ledger.workload(), ledger.store(), {&no_warnings}}, ledger.network_options())
          .result);
  EXPECT_EQ(ledger.violation(), "");
}

TEST_F(Scripted, TheLastSaveWaitsForRoomOnTheDisk) {
  script(Fault::Kind::disk_full, 0.5, 60);
  EXPECT_EQ(run().state(), "succeeded");
  job.cluster.timeout_seconds = 20;
  EXPECT_THAT(run().failure.value().message, HasSubstr("No space left"));
}

TEST_F(Scripted, AShardThatNeverReturnsEndsTheJobByName) {
  job.cluster.timeout_seconds = 20;
  script(Fault::Kind::crash, 0, 1000, {{Role::shard, 1}});
  EXPECT_THAT(run().failure.value().message, HasSubstr("shard 1 does not answer"));
}

/// A model of 4 MB, without arithmetic, for 40 steps a worker.
Simulated size_up(int workers, int shards, const Scenario& scenario) {
  Workload real{Job{.cluster = {.workers = workers, .shards = shards}, .scenario = scenario}};
  real.plan = plan_of(real.job.train, 64 * 40 * workers);
  real.layout.add({"weights", {1'000'000}});
  const StandIn stand_in = stand_in_for(real);
  return simulate({std::make_shared<Workload>(stand_in.workload), make_memory_store()},
                  {stand_in.frame_scale});
}

TEST(Sizing, OneWorkerPaysForItsStepItsTransfersAndTheUpdate) {
  // 4 MB each way at 8 Gbit/s, and two latencies.
  const double step_seconds = (20 + 2 * 4 + 3 + 2 * 1) / 1000.0;
  const Simulated run = size_up(
      1, 1, {.step_ms = 20, .jitter = 0, .update_ms = 3, .latency_ms = 1, .bandwidth_gbps = 8});
  EXPECT_NEAR(run.result.samples_per_second() * step_seconds / 64, 1, 0.02);
}

TEST(Sizing, ManyWorkersSaturateAShardsNetworkUntilThereAreMoreShards) {
  const Scenario scenario{.step_ms = 20, .bandwidth_gbps = 8};
  const Simulated one = size_up(32, 1, scenario);
  EXPECT_NEAR(one.result.samples_per_second() * 0.004 / 64, 1, 0.05);
  EXPECT_GT(one.load.shard_network, 0.95);
  EXPECT_GT(size_up(32, 4, scenario).result.samples_per_second(),
            3 * one.result.samples_per_second());
}

TEST_F(Scripted, TheDefaultCheckpointIntervalFollowsTheCostOfASave) {
  job.checkpoint = {};
  job.cluster.workers = 1;
  script(Fault::Kind::crash, 18, 0.1, {{Role::shard, 0}});
  // With steps of 100 ms, a save takes so little that several come before the crash.
  const JobResult fast = run(240);
  EXPECT_EQ(fast.recoveries, 1);
  EXPECT_LT(fast.work.redone_leases, 130);

  // With steps of 2 s it idles the workers for long, so the second one is a minute away.
  job.scenario.step_ms = 2000;
  job.scenario.faults[0].at_seconds = 55;
  EXPECT_GT(run(40).work.redone_leases, 15);
}

}  // namespace
}  // namespace troupe::testing
