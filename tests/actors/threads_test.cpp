#include <gmock/gmock.h>

#include <future>

#include "actors/hosts/live_host.h"
#include "runtime/store/memory_store.h"
#include "runtime/training/assemble.h"
#include "tests/support/small_job.h"

namespace troupe::testing {
namespace {

using ::testing::HasSubstr;

class Threads : public ::testing::Test {
 protected:
  std::shared_ptr<Workload> workload(const std::vector<std::string>& overrides = {}) const {
    return std::make_shared<Workload>(
        assemble(read_job(job_file, overrides), {true, std::make_shared<SteadyClock>()}));
  }

  static JobResult run(std::shared_ptr<const Workload> workload) {
    return run_in_threads({std::move(workload), make_memory_store()});
  }

  ScratchFolder folder;
  std::filesystem::path job_file = write_small_job(folder);
};

TEST_F(Threads, StartAndStopHundredsOfTimes) {
  const auto brief = workload({"train.max_batches=2", "eval.batch_size=90"});
  for (int i = 0; i < 300; ++i) ASSERT_EQ(run(brief).samples, 32);
}

TEST_F(Threads, TwoJobsShareAProcess) {
  auto other = std::async(std::launch::async, [&] { return run(workload({"train.seed=1"})); });
  const JobResult result = run(workload());
  EXPECT_NE(other.get().model_digest, result.model_digest);
  EXPECT_EQ(run(workload()).model_digest, result.model_digest);
}

TEST_F(Threads, EveryKindOfJobLearns) {
  const std::vector<std::vector<std::string>> variants{
      {"train.consistency=async"},
      {"train.consistency=ssp"},
      {"train.consistency=async", "train.overlap=true", "train.precision=fp32", "train.wire=bf16"},
      {"train.consistency=async", "cluster.workers=16", "train.batch_size=4"},
      {"train.push_every=3", "train.batch_size=4", "train.clip_norm=0.5", "train.precision=bf16"},
      {"cluster.shards=40"},
      {"model.loss=squared_error"},
      {"model.loss=binary_cross_entropy", "train.batch_size=249"},
  };
  for (std::vector<std::string> overrides : variants) {
    overrides.insert(overrides.end(),
                     {"train.epochs=40", "eval.every=end", "train.schedule=linear"});
    const JobResult result = run(workload(overrides));
    ASSERT_EQ(result.state(), "succeeded") << overrides[0];
    EXPECT_EQ(result.samples, 40 * 250);
    EXPECT_GT(result.series.back().metrics.at("accuracy"), 0.9) << overrides[0];
  }
}

TEST_F(Threads, EvaluatingDoesNotChangeTheModel) {
  const JobResult often = run(workload({"eval.every=0.25"}));
  const JobResult once = run(workload({"eval.every=end"}));
  EXPECT_GT(often.series.size(), 10);
  EXPECT_EQ(often.model_digest, once.model_digest);
  EXPECT_EQ(often.series.back(), once.series.back());
}

TEST_F(Threads, AnExceptionInAnyActorBecomesTheJobsResult) {
  auto broken = workload();
  broken->make_device = [](int) -> std::unique_ptr<Device> { throw InputError("no such device"); };
  EXPECT_EQ(run(broken).exit_status(), 2);

  broken = workload();
  broken->initialize = [](const Stretch&) { throw std::bad_alloc(); };
  EXPECT_THAT(run(broken).failure.value().message,
              ::testing::ContainsRegex("shard .: out of memory"));

  struct : Observer {
    void on_evaluation(double /*epochs*/, const Metrics& /*metrics*/) override {
      throw RunError("cannot show it");
    }
  } observer;
  EXPECT_THAT(
      run_in_threads({workload(), make_memory_store(), {&observer}}).failure.value().message,
      HasSubstr("cannot show it"));
}

}  // namespace
}  // namespace troupe::testing
