#include <nlohmann/json.hpp>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Resuming : public SmallJob {
 protected:
  json evaluate(const std::filesystem::path& run_folder, const Words& options = {}) {
    Words words{"eval", run_folder};
    words.append_range(options);
    Command eval(words);
    EXPECT_EQ(eval.finish(), 0) << eval.output();
    return json::parse(eval.output());
  }
};

TEST_F(Resuming, GivesTheUndisturbedModelOnAnyCluster) {
  const json whole = summary_of({"train.epochs=12"});
  int epochs = 0;
  // Three epochs are a whole number of steps.
  for (const auto& [workers, shards] : {std::pair{3, 3}, {1, 1}, {8, 2}, {2, 5}}) {
    ASSERT_EQ(run("out", {"--resume", "train.epochs=" + std::to_string(epochs += 3),
                          "cluster.workers=" + std::to_string(workers),
                          "cluster.shards=" + std::to_string(shards)}),
              0)
        << said;
  }
  EXPECT_EQ(summary("out")["model_digest"], whole["model_digest"]);
  EXPECT_EQ(summary("out")["samples"], 3000);
  EXPECT_EQ(summary("out")["metrics"], whole["metrics"]);
}

TEST_F(Resuming, AFinishedJobChangesNothing) {
  ASSERT_EQ(run("out"), 0);
  const auto before = contents("out");
  EXPECT_EQ(run("out", {"--resume", "cluster.shards=1"}), 0);
  EXPECT_THAT(said, HasSubstr("already finished"));
  EXPECT_EQ(run("out", {"--resume", "checks.loss.target=..0"}), 1);
  EXPECT_EQ(contents("out"), before);
}

TEST_F(Resuming, RefusesAnotherJobByName) {
  ASSERT_EQ(run("out"), 0);
  const auto before = contents("out");
  const auto expect_refusal = [&](const std::string& setting, const std::string& message) {
    EXPECT_EQ(run("out", {"--resume", setting}), 2);
    EXPECT_THAT(said, HasSubstr(message));
  };
  expect_refusal("model.layers.2=tanh", "another model");
  expect_refusal("train.batch_size=8", "another batch_size: the checkpoint's is `16`");
  expect_refusal("train.optimizer=sgd", "another optimizer");
  expect_refusal("train.epochs=2", "4 epochs in");
  std::string labels = read_text(path("data/train-labels-idx1-ubyte"));
  labels.back() ^= 1;
  folder.write("data/train-labels-idx1-ubyte", labels);
  expect_refusal("train.epochs=5", "another training set");
  EXPECT_EQ(contents("out"), before);
}

TEST_F(Resuming, FallsBackFromADamagedCheckpointAndSaysSo) {
  ASSERT_EQ(run("out", {"train.epochs=3"}), 0);
  ASSERT_EQ(run("out", {"--resume", "train.epochs=6"}), 0);
  const json sound = summary("out");
  auto [file, bytes] = *std::prev(contents("out").lower_bound(path("out/checkpoints/generation")));
  ASSERT_THAT(file, ::testing::EndsWith(".shard1"));
  bytes[100] ^= 1;
  folder.write(file, bytes);

  EXPECT_EQ(run("out", {"--resume", "train.epochs=6"}), 0);
  EXPECT_THAT(said, ::testing::ContainsRegex("damaged: .*shard1 fails its checksum.*falling back"));
  EXPECT_EQ(summary("out")["model_digest"], sound["model_digest"]);
  // The damaged one has made way, and the one that it fell back to has not.
  EXPECT_FALSE(std::filesystem::exists(file));
  EXPECT_THAT(contents("out"), ::testing::Contains(::testing::Key(HasSubstr("cut-000001"))));
}

TEST_F(Resuming, ADivergedModelReplacesNoCheckpoint) {
  ASSERT_EQ(run("out", {"train.optimizer=sgd"}), 0);
  const json sound = summary("out");
  EXPECT_EQ(run("out", {"--resume", "checkpoint.keep=1", "train.epochs=5", "train.max_batches=65",
                        "train.optimizer={type: sgd, lr: 1e38, weight_decay: 1000}"}),
            3);
  EXPECT_THAT(said, HasSubstr("diverged"));
  EXPECT_EQ(evaluate(path("out"), {"--last-checkpoint"})["model_digest"], sound["model_digest"]);
}

TEST_F(Resuming, LeavesAStrangersSummaryAlone) {
  folder.write("out/summary.json", "{}");
  EXPECT_EQ(run("out", {"--resume"}), 2);
  EXPECT_EQ(read_text(path("out/summary.json")), "{}");
}

TEST_F(Resuming, AWarmStartedJobOutlivesItsSource) {
  ASSERT_EQ(run("source"), 0);
  const std::string warm = "train.warm_start=" + path("source").string();
  const json whole = summary_of({warm, "train.epochs=6"});
  EXPECT_EQ(whole["recoveries"], 0);
  ASSERT_EQ(run("out", {warm, "train.epochs=3"}), 0);
  std::filesystem::remove_all(path("source"));
  ASSERT_EQ(run("out", {"--resume", "--mode", "processes", warm, "train.epochs=6"}), 0) << said;
  EXPECT_EQ(summary("out")["model_digest"], whole["model_digest"]);
}

TEST_F(Resuming, EvalScoresACheckpointAsTheJobDid) {
  const json trained = summary_of({});
  const json scored = evaluate(path("run1"));
  EXPECT_EQ(scored["metrics"], trained["metrics"]);
  EXPECT_EQ(scored["model_digest"], trained["model_digest"]);

  // Another folder needs only test files, and replaces those that the job named.
  summary_of({"data.test_labels=" + path("data/t10k-labels-idx1-ubyte").string()});
  std::string labels = read_text(path("data/t10k-labels-idx1-ubyte"));
  for (char& label : std::span(labels).last(90)) label ^= 1;
  folder.write("other/t10k-labels-idx1-ubyte", labels);
  std::filesystem::copy(path("data/t10k-images-idx3-ubyte"), path("other"));
  const json other = evaluate(path("run2"), {"--set", "data.dir=" + path("other").string()});
  EXPECT_LT(other["metrics"]["accuracy"], 0.1);
}

TEST_F(Resuming, AWarmStartKeepsWhatIsFrozenAndRenewsWhatDoesNotFit) {
  const std::string layers = "model.layers=[flatten, {dense: 9}, tanh, {dense: 4}]";
  const json first = summary_of({layers});
  const std::string warm = "train.warm_start=" + path("run1").string();
  EXPECT_EQ(summary_of({layers, warm, "train.optimizer.lr=0", "train.seed=3",
                        "cluster.shards=3"})["model_digest"],
            first["model_digest"]);

  summary_of({layers, warm, "model.layers.3.dense=6", "model.freeze=dense1",
              "train.optimizer={type: adamw, weight_decay: 1}"});
  EXPECT_THAT(said, HasSubstr("except for dense2.weight, dense2.bias"));
  // With a fresh head again and no learning, both runs give one model only if dense1 stayed as it
  // was.
  const auto body_of = [&](const std::string& run_folder) {
    return summary_of({layers, "model.layers.3.dense=5", "train.optimizer.lr=0",
                       "train.warm_start=" + path(run_folder).string()})["model_digest"];
  };
  EXPECT_EQ(body_of("run3"), body_of("run1"));
  EXPECT_EQ(run("out", {layers, warm, "model.layers.3.dense=6", "model.freeze=dense2"}), 2);
}

TEST_F(Resuming, OpensTheStoredSampleOfFormat1) {
  std::filesystem::copy(TROUPE_SOURCE_DIR "/tests/apps/format-1", path("out"),
                        std::filesystem::copy_options::recursive);
  const json stored = summary("out");
  const json scored = evaluate(path("out"), {"--set", "data.dir=" + path("data").string()});
  EXPECT_EQ(scored["model_digest"], stored["model_digest"]);
  EXPECT_NEAR(scored["metrics"]["loss"], stored["metrics"]["loss"], 1e-5);

  ASSERT_EQ(run("out", {"--resume", "train.epochs=5", "train.optimizer.lr=0", "cluster.shards=3"}),
            0)
      << said;
  EXPECT_THAT(said, HasSubstr("4 epochs in"));
  EXPECT_EQ(summary("out")["evaluations"][0], stored["evaluations"][0]);
}

}  // namespace
}  // namespace troupe::testing
