// Defaults give the right model, or the job is refused.
#include <nlohmann/json.hpp>

#include "tests/apps/recommender_fixture.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Defaults : public SmallJob {};
class RecommenderDefaults : public Recommender {};

TEST_F(RecommenderDefaults, MayBeWrittenOutWithoutChangingTheModel) {
  const auto train = [&](const std::string& setting) {
    return summary_of({"train.consistency=sync", "train.epochs=1", setting})["model_digest"];
  };
  const json expected = train("train.seed=0");
  for (const char* setting :
       {"train.optimizer.lr=0.001", "train.optimizer={type: adam, beta1: 0.9, weight_decay: 0}",
        "tables.optimizer={type: adagrad, lr: 0.1}", "tables={min_count: 1, memory: auto}",
        "train.schedule=constant", "model.two_tower.loss=in_batch"})
    EXPECT_EQ(train(setting), expected) << setting;
  EXPECT_NE(train("train.optimizer.lr=0.01"), expected);
}

TEST_F(RecommenderDefaults, LetAShortJobLearnOnManyWorkers) {
  std::string text = "site,ad,label\n";
  for (int row = 0; row < 50'000; ++row) {
    const auto ad = random() % 500;
    text +=
        fmt::format("{},{},{:d}\n", random() % 500, ad, random() % 10 < (ad % 3 == 0 ? 8U : 3U));
  }
  folder.write("log.csv", text);
  const auto train = [&](const char* workers) {
    return summary_of({"model={click: {features: [site, ad]}}", "data.test={fraction: 0.2}",
                       "train.epochs=1", "train.batch_size=256", workers, "--mode",
                       "simulate"})["metrics"]["loss"]
        .get<double>();
  };
  EXPECT_LT(train("cluster.workers=48"), train("cluster.workers=1") + 0.02);
}

TEST_F(Defaults, KeepMomentumSgdFromCollapsingOnManyWorkers) {
  job_file = folder.write("job.yaml", R"(
data: {format: idx, dir: /usr/share/datasets/fashion-mnist}
model: {layers: [max_pool: 2, conv: {filters: 8, kernel: 3}, relu, flatten, dense: 32, relu, dense: 10]}
train: {epochs: 2, batch_size: 32, device: cpu, optimizer: {type: sgd, lr: 0.04, momentum: 0.9}}
eval: {every: end})");
  if (!std::filesystem::exists("/usr/share/datasets/fashion-mnist"))
    GTEST_SKIP() << "it needs the package dataset-fashion-mnist";
  for (const char* workers : {"cluster.workers=4", "cluster.workers=24"})
    EXPECT_GT(summary_of({workers, "--mode", "simulate"})["metrics"]["accuracy"], 0.7) << workers;
}

TEST_F(Defaults, KeepTheBestModelInTheDirectionThatAMetricDeclares) {
  program = TROUPE_USERS_PROGRAM;
  const auto expect_best = [&](const Words& options, bool is_lowest) {
    const json result = summary_of(options);
    std::vector<double> values;
    for (const json& point : result["evaluations"]) values.push_back(point["metrics"]["rmse"]);
    ASSERT_LT(std::ranges::min(values), std::ranges::max(values));
    EXPECT_EQ(result["metrics"]["rmse"],
              is_lowest ? std::ranges::min(values) : std::ranges::max(values));
  };
  expect_best({"eval.metrics=[{type: lowest_score, name: rmse}]", "eval.keep_best=rmse"}, true);
  const std::string undeclared = "eval.metrics=[{type: mean_score, name: rmse}]";
  expect_best({undeclared, "eval.keep_best={metric: rmse, direction: maximize}"}, false);
  EXPECT_EQ(run("out", {undeclared, "eval.keep_best=rmse"}), 2);
  EXPECT_THAT(said, HasSubstr("does not declare which values are better"));
}

TEST_F(Defaults, RefuseASigmoidBeforeALossThatTakesRawScores) {
  EXPECT_EQ(
      run("out", {"model={layers: [flatten, dense: 4, sigmoid], loss: binary_cross_entropy}"}), 2);
  EXPECT_THAT(said, HasSubstr("remove the last `sigmoid`"));
}

TEST_F(Defaults, RefuseToPassOffAFinishedRunAsThatOfOtherSettings) {
  ASSERT_EQ(run("out"), 0) << said;
  EXPECT_EQ(run("out", {"--resume", "cluster.workers=5"}), 0) << said;
  EXPECT_EQ(run("out", {"--resume", "train.optimizer.lr=0.05"}), 2);
  EXPECT_THAT(said, HasSubstr("train.optimizer.lr was 0.01 and is now 0.05"));
}

TEST_F(Defaults, KeepSecretsOutOfALaunchScript) {
  for (const char* setting : {"description=api_key=planted", "framework={command: planted}"}) {
    EXPECT_EQ(troupe({"launch", "slurm", job_file, "--set", setting}), 2);
    EXPECT_THAT(said, ::testing::Not(HasSubstr("planted")));
  }
}

TEST_F(Defaults, RefuseToResumeWithAnotherVersionOfASource) {
  program = TROUPE_USERS_PROGRAM;
  const Words options{"data={source: numbers, version: monday}", "model={type: bag_of_words}",
                      "train.epochs=1"};
  ASSERT_EQ(run("out", options), 0) << said;
  EXPECT_EQ(run("out", {options[0], options[1], "--resume", "data.version=tuesday"}), 2);
  EXPECT_THAT(said, HasSubstr("the checkpoint's is `monday`"));
}

TEST_F(Defaults, EndAJobThatCannotCreateItsThreads) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer cannot start with a limit on its address space";
#endif
  // Each thread's stack takes 1 GiB of the address space, so each limit stops another thread.
  for (int limit_gib = 1; limit_gib < 16; ++limit_gib) {
    Words words{"-c",
                fmt::format(R"(ulimit -s 1048576 && ulimit -v {} && exec "$@")", limit_gib << 20),
                "sh", program};
    words.append_range(arguments(fmt::format("out{}", limit_gib),
                                 {"cluster={workers: 2, shards: 16, threads: 1}"}));
    Command command(words, "/bin/sh");
    EXPECT_THAT(command.finish(), ::testing::AnyOf(2, 3)) << limit_gib << ": " << command.output();
    EXPECT_THAT(command.output(), ::testing::Not(HasSubstr("unhandled exception")));
  }
}

}  // namespace
}  // namespace troupe::testing
