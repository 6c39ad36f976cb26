#include <nlohmann/json.hpp>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using Running = SmallJob;

TEST_F(Running, WritesItsSummaryAndSaysWhereTheTimeWent) {
  const json result = summary_of({"train.consistency=async", "--timeline"});
  EXPECT_EQ(result["state"], "succeeded");
  EXPECT_EQ(result["samples"], 1000);
  EXPECT_EQ(result["recoveries"], 0);
  EXPECT_DOUBLE_EQ(result["samples_per_second"], 1000 / result["train_seconds"].get<double>());
  EXPECT_EQ(result["evaluations"].size(), 4);
  EXPECT_EQ(result["evaluations"][3]["metrics"], result["metrics"]);
  EXPECT_THAT(said, ::testing::ContainsRegex("read .*pull .*compute .*push .*wait"));
  const json timeline = json::parse(read_text(path("run1/timeline.json")));
  EXPECT_GE(
      std::ranges::count_if(timeline, [](const json& event) { return event["name"] == "compute"; }),
      64);
}

TEST_F(Running, SyncGivesOneModelInEveryModeOnAnyNumberOfShards) {
  for (const char* precision : {"train.precision=fp32", "train.precision=bf16"}) {
    const json first = summary_of({precision});
    for (const char* mode : {"threads", "processes", "simulate"}) {
      for (const char* shards : {"cluster.shards=1", "cluster.shards=3"}) {
        const json other = summary_of({"--mode", mode, shards, precision});
        EXPECT_EQ(other["model_digest"], first["model_digest"]) << mode << " " << shards;
        EXPECT_EQ(other["evaluations"], first["evaluations"]);
      }
    }
  }
}

TEST_F(Running, SimulatedFaultsReplayAndLeaveTheSyncModelAlone) {
  const Words stormy{"--mode", "simulate", "checkpoint.every_seconds=0.2",
                     "simulate={step_ms: 100, loss: 0.02, duplication: 0.05, reordering: 0.05, "
                     "random_faults: {count: 30}}"};
  const json result = summary_of(stormy);
  EXPECT_GT(result["recoveries"], 0);
  EXPECT_EQ(summary_of(stormy), result);
  const json quiet = summary_of({});
  EXPECT_EQ(result["model_digest"], quiet["model_digest"]);
  EXPECT_EQ(result["evaluations"], quiet["evaluations"]);
}

TEST_F(Running, LearnsOnAnyNumberOfWorkersWithAStraggler) {
  for (const std::string optimizer : {"sgd, lr: 0.02, momentum: 0.9", "adam, lr: 0.01"}) {
    for (const std::string workers : {"1", "4", "16"}) {
      const json result = summary_of(
          {"--mode", "simulate", "train.consistency=async", "train.epochs=20", "eval.every=end",
           "train.optimizer={type: " + optimizer + "}", "cluster.workers=" + workers,
           "simulate.stragglers=[{worker: 0, slowdown: 10}]"});
      EXPECT_GT(result["metrics"]["accuracy"], 0.95) << optimizer << " on " << workers;
    }
  }
}

TEST_F(Running, AFailedCheckExits1AndKeepsTheModel) {
  EXPECT_EQ(run("out", {"checks={loss: {target: ..0}, accuracy: {target: 0..1}}"}), 1);
  EXPECT_EQ(summary("out")["state"], "checks_failed");
  EXPECT_EQ(Command({"eval", path("out")}).finish(), 0);
}

TEST_F(Running, BadInputExits2WithOneMessageBeforeAnythingIsWritten) {
  folder.write("short", read_text(path("data/train-images-idx3-ubyte")).substr(0, 999));
  std::string wide_layers;
  for (int layer = 0; layer < 500; ++layer) wide_layers += "{dense: 40000}, ";
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"train.epoch=2", "did you mean `epochs`"},
      {"model.layers.4=relu",
       "job.yaml:11: dense needs rows [batch, features], but gets [16, 4, 4, 6]"},
      {"model.layers.3={max_pool: 9}", "9x9 window, which does not fit its input [16, 8, 8, 6]"},
      {"model.layers.8.dense=3", "has the label 3"},
      {"model.layers=[{conv: {filters: 4, kernel: 3}}]", "[16, 6, 6, 4]"},
      {"model.layers=[flatten, {dense: 16000000}, {dense: 16000000}, {dense: 4}]",
       "more than the limit"},
      {"model.layers=[flatten, " + wide_layers + "{dense: 4}]", "GiB of memory"},
      {"model.freeze=conv2", "conv1.weight"},
      {"model.freeze=batch_norm1.running_mean", "cannot freeze"},
      {"data.test_labels=/dev/null", "not a file"},
      {"data.dir=/nowhere", "/nowhere"},
      {"data.train_images=" + path("short").string(), "short: it is cut off"},
      {"checks.auc.target=0.5", "no metric `auc`"},
      {"train.warm_start=/nowhere", "not the folder of a run"},
  };
  for (const auto& [setting, message] : mistakes) {
    EXPECT_EQ(run("out", {setting, "--mode", "processes"}), 2) << setting;
    EXPECT_THAT(said, AllOf(::testing::StartsWith("error: "), HasSubstr(message)));
    EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
    EXPECT_FALSE(std::filesystem::exists(path("out")));
  }
  EXPECT_EQ(run("out", {"--mode", "fibres"}), 2);
}

TEST_F(Running, ANonFiniteGradientIsNamedAndReachesNoCheckpoint) {
  for (const std::string mode : {"threads", "processes"}) {
    ASSERT_EQ(run(mode, {"train.epochs=1", "train.optimizer={type: sgd}"}), 0);
    const json sound = summary(mode);
    // An evaluation beside training could notice it first.
    EXPECT_EQ(run(mode, {"--resume", "--mode", mode, "eval.every=end",
                         "train.optimizer={type: sgd, lr: 1e30}"}),
              3);
    EXPECT_THAT(said, ::testing::ContainsRegex(
                          "batch [0-9]+ .epoch 2. has a gradient or loss that is NaN"));
    EXPECT_EQ(summary(mode)["state"], "failed");
    EXPECT_EQ(summary(mode)["model_digest"], sound["model_digest"]);
  }
}

TEST_F(Running, NeverOverwritesAnEarlierRun) {
  ASSERT_EQ(run("out"), 0);
  const auto before = contents("out");
  EXPECT_EQ(run("out", {"train.seed=1"}), 2);
  EXPECT_THAT(said, HasSubstr("holds an earlier run"));
  EXPECT_EQ(contents("out"), before);
}

TEST_F(Running, KeepsASecondJobOutOfItsFolder) {
  Command first(arguments("out", {"train.epochs=1000000"}));
  first.wait_for("accuracy");
  EXPECT_EQ(run("out", {"--resume"}), 2);
  EXPECT_THAT(said, HasSubstr("still running"));
}

TEST_F(Running, SweepWritesATableAndAPlot) {
  Command sweep({"sweep", job_file, "--workers", "1,8", "--shards", "1,2", "--out", path("out"),
                 "--set", "simulate.update_ms=20", "--set", "train.consistency=async"});
  ASSERT_EQ(sweep.finish(), 0) << sweep.output();
  const std::string table = read_text(path("out/sweep.md"));
  EXPECT_EQ(std::ranges::count(table, '\n'), 6);
  // 50 updates a second, and an epoch has 250 samples in 16 batches.
  EXPECT_THAT(table, ::testing::ContainsRegex("8 . +1 . +78[01] .*shard updates"));
  EXPECT_THAT(read_text(path("out/sweep.svg")), HasSubstr("2 shards"));
}

TEST_F(Running, UsesCudaOrSaysWhyNot) {
  Command doctor({"doctor"});
  ASSERT_EQ(doctor.finish(), 0);
  const bool has_gpu = doctor.output().contains("gpu 0");
  EXPECT_EQ(run("auto", {"train.device=auto"}), 0);
  EXPECT_THAT(said, HasSubstr(has_gpu ? "computing on cuda" : "using the CPU: "));
  EXPECT_EQ(run("cuda", {"train.device=cuda"}), has_gpu ? 0 : 2) << said;
}

TEST_F(Running, TheDemoLearnsFromRealData) {
  if (!std::filesystem::exists("/usr/share/datasets/fashion-mnist"))
    GTEST_SKIP() << "Debian's dataset-fashion-mnist is not installed";
  job_file = TROUPE_SOURCE_DIR "/examples/fashion-mnist.yaml";
  EXPECT_GT(summary_of({"train.epochs=1", "checks="})["metrics"]["accuracy"], 0.82);
}

}  // namespace
}  // namespace troupe::testing
