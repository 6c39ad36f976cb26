#include <list>
#include <nlohmann/json.hpp>

#include "runtime/text/npy.h"
#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

/// Each epoch has 10 batches, and so 5 updates. Its loss is the mean of the samples' rows, and its
/// mean score is the dense value.
const std::string kCounting = R"(cluster: {workers: 2, shards: 2}
data: {source: numbers, count: 100}
model: counter
tables: {optimizer: {type: count, lr: 1}}
train: {epochs: 6, batch_size: 10, consistency: sync, optimizer: {type: count, dense: true, lr: 1}}
eval: {metrics: mean_score}
checkpoint: {every_seconds: 0.2}
)";
const std::string kSteering =
    "actors=[{type: scout, on: worker 1}, {type: boss, on: shard 1, last: 4}]";

class Api : public SmallJob {
 protected:
  Api() { program = TROUPE_USERS_PROGRAM; }
  void count() { job_file = folder.write("counting.yaml", kCounting); }

  static Words stormy(int seed) {
    return {"--mode", "simulate",
            "simulate={step_ms: 50, loss: 0.03, duplication: 0.05, reordering: 0.05, "
            "random_faults: {count: 12}, seed: " +
                std::to_string(seed) + "}"};
  }
  /// One epoch at the rate 1, and three at the rate 2.
  static void expect_steered(const json& result) {
    EXPECT_EQ(result["samples"], 400);
    EXPECT_EQ(result["metrics"]["loss"], 7);
    EXPECT_EQ(result["metrics"]["mean_score"], 35);
  }
};

TEST_F(Api, AModelFromCodeIsTheSameAsFromAJobFile) {
  for (const char* precision : {"train.precision=fp32", "train.precision=bf16"})
    EXPECT_EQ(summary_of({precision, "model=small"})["model_digest"],
              summary_of({precision})["model_digest"]);
}

TEST_F(Api, EveryOpLearns) {
  for (const char* precision : {"train.precision=fp32", "train.precision=bf16"})
    EXPECT_GT(summary_of({precision, "model=every_op", "train.epochs=15"})["metrics"]["accuracy"],
              0.9);
}

TEST_F(Api, AnOptimizerOfTheUsersGivesWhatOursDoes) {
  const double ours = summary_of({"train.precision=fp32", "train.epochs=1",
                                  "train.optimizer={type: sgd, lr: 0.1}"})["metrics"]["loss"];
  const json theirs = summary_of(
      {"train.precision=fp32", "train.epochs=1", "train.optimizer={type: plain_sgd, lr: 0.1}"});
  EXPECT_NEAR(theirs["metrics"]["loss"], ours, 1e-4);
}

TEST_F(Api, AGraphLearnsEmbeddingsFromASourceInEveryMode) {
  const Words options{"data={source: numbers}", "model={type: bag_of_words, width: 3}",
                      "train.epochs=20", "train.optimizer.lr=0.05"};
  const json first = summary_of(options);
  EXPECT_EQ(first["metrics"]["accuracy"], 1);
  EXPECT_EQ(first["rows"]["words"], 7);
  EXPECT_EQ(troupe({"eval", path("run1")}), 0) << said;
  EXPECT_EQ(json::parse(said)["metrics"], first["metrics"]);
  EXPECT_EQ(troupe({"export", path("run1"), "--onnx", path("words.onnx")}), 0) << said;
  EXPECT_EQ(troupe({"export", path("run1"), "--embeddings", path("rows")}), 0) << said;
  EXPECT_EQ(std::ranges::count(read_text(path("rows/words.tsv")), '\n'), 1 + 7);
  for (Words more : {Words{"--mode", "processes", "cluster.shards=1"}, stormy(1)}) {
    more.append_range(options);
    EXPECT_EQ(summary_of(more)["model_digest"], first["model_digest"]);
  }
}

TEST_F(Api, AStepsPushesCountExactlyOnceWhateverFails) {
  count();
  int recoveries = 0;
  for (int seed = 0; seed < 12; ++seed) {
    const json result = summary_of(stormy(seed));
    recoveries += result["recoveries"].get<int>();
    EXPECT_EQ(result["metrics"]["loss"], 6) << seed;
    EXPECT_EQ(result["metrics"]["mean_score"], 30) << seed;
    Words loose = stormy(seed);
    loose.insert(loose.end(), {"train.consistency=async", "train.overlap=true"});
    EXPECT_EQ(summary_of(loose)["metrics"]["loss"], 6) << seed;
  }
  EXPECT_GT(recoveries, 5);
}

TEST_F(Api, ExportsWhatAStepHasLearnt) {
  count();
  summary_of({});
  ASSERT_EQ(troupe({"export", path("run1"), "--embeddings", path("rows")}), 0) << said;
  EXPECT_THAT(read_text(path("rows/seen.tsv")),
              ::testing::StartsWith("id:int64\tfeature:string\n0\t6\n1\t6\n"));
  EXPECT_EQ(NpyArray(path("rows/all.variable.npy")).doubles(), std::vector<double>(300, 30));
}

TEST_F(Api, APullThatIsLateThrowsInTheStep) {
  count();
  const Words cut_off{
      "--mode", "simulate",
      "simulate={step_ms: 50, faults: [{type: freeze, at: 0.5, seconds: 2, node: shard 0}]}"};
  EXPECT_EQ(summary_of(cut_off)["metrics"]["loss"], 6);
  EXPECT_EQ(run("late", {"--mode", "simulate", "simulate.latency_ms=200", "model.deadline_ms=20"}),
            3);
  EXPECT_THAT(said, HasSubstr("the step `counter`: the rows of `seen` did not come within 20 ms"));
}

TEST_F(Api, ActorsSteerAtTheSameBatchWhateverFails) {
  count();
  for (const char* mode : {"threads", "processes"}) {
    expect_steered(summary_of({"--mode", mode, kSteering}));
    EXPECT_THAT(said, HasSubstr("scout: on worker 1"));
  }
  for (int seed = 0; seed < 20; ++seed) {
    Words options = stormy(seed);
    options.push_back(kSteering);
    SCOPED_TRACE(seed);
    expect_steered(summary_of(options));
    EXPECT_THAT(said, HasSubstr("scout: wake"));
  }
  EXPECT_EQ(run("run1", {kSteering, "--resume", "cluster.shards=3"}), 0) << said;
  expect_steered(summary("run1"));
}

TEST_F(Api, RunsOnManyHosts) {
  count();
  ASSERT_EQ(troupe({"keygen", path("key")}), 0);
  std::list<Command> nodes;
  for (const char* role : {"coordinator", "shard", "shard", "worker", "worker"}) {
    Words words = arguments("out", {kSteering, "--role", role, "--key", path("key"), "--advertise",
                                    "127.0.0.1", "--bind", "127.0.0.1"});
    words[0] = "node";
    nodes.emplace_back(words, program);
  }
  for (Command& node : nodes) EXPECT_EQ(node.finish(), 0) << node.output();
  expect_steered(summary("out"));
}

TEST_F(Api, AnExceptionEndsTheJobAndNamesItsCode) {
  count();
  const std::vector<std::pair<std::string, std::string>> failures{
      {"actors=[scout, {type: boss, on: worker 0, fails: true}]",
       "worker 0: the actor `boss`: I resign"},
      {"actors=scout", "the actor `scout`: the job has no actor `boss`"},
      {"train.optimizer.fails_at=7", "the optimizer `count`: out of ideas"},
      {"data={source: numbers, count: 1000, broken: 1}", "the source `numbers`: no such row"}};
  for (const auto& [setting, message] : failures) {
    for (const char* mode : {"threads", "processes"}) {
      std::filesystem::remove_all(path("out"));
      EXPECT_EQ(run("out", {setting, "--mode", mode}), 3) << said;
      EXPECT_THAT(summary("out")["error"], HasSubstr(message));
    }
  }
}

TEST_F(Api, RefusesSettingsThatNobodyReads) {
  count();
  EXPECT_EQ(run("out", {"model.deadline_m=5"}), 2);
  EXPECT_THAT(said,
              AllOf(HasSubstr("--set model.deadline_m"), HasSubstr("did you mean `deadline_ms`")));
  EXPECT_EQ(run("out", {"data.count=many"}), 2);
  EXPECT_EQ(run("out", {"actors=[{type: scout, on: worker 9}]"}), 2);
  program = TROUPE_PROGRAM;
  EXPECT_EQ(run("out"), 2);
  EXPECT_THAT(said, HasSubstr("run the program that defines it"));
}

TEST_F(Api, TwoJobsRunFromCodeInOneProcess) {
  const std::string digest = summary_of({})["model_digest"];
  EXPECT_EQ(troupe({"twice", job_file, path("twin")}), 0);
  EXPECT_THAT(said, HasSubstr(digest + " " + digest + " 4 2\n"));
}

class ApiExample : public SmallJob {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists("/usr/share/datasets/fashion-mnist"))
      GTEST_SKIP() << "Debian's dataset-fashion-mnist is not installed";
  }
  void choose(const std::string& name) {
    program = std::filesystem::path(TROUPE_PROGRAM).replace_filename(name);
    job_file = TROUPE_SOURCE_DIR "/examples/api/" + name + ".yaml";
  }
};

TEST_F(ApiExample, Resnet) {
  choose("resnet");
  EXPECT_GT(summary_of({"train.max_batches=300", "checks="})["metrics"]["accuracy"], 0.75);
}

TEST_F(ApiExample, LogisticAndLionPassTheirChecks) {
  for (const char* name : {"logistic", "lion"}) {
    choose(name);
    EXPECT_EQ(summary_of({})["checks"][0]["passed"], true);
  }
}

TEST_F(ApiExample, EarlyStopRunsFromCodeInProcesses) {
  choose("early_stop");
  const std::filesystem::path here = std::filesystem::current_path();
  current_path(folder.path());
  EXPECT_EQ(troupe({"processes"}), 0) << said;
  current_path(here);
  EXPECT_THAT(said, AllOf(HasSubstr("early_stop: halving the rate"),
                          ::testing::ContainsRegex("stopped after [0-9]{1,2} evaluations")));
}

}  // namespace
}  // namespace troupe::testing
