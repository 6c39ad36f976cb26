#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "tests/apps/recommender_fixture.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

/// At random, a tenth of the true items would be among the top 20. In the club's 10 unseen ones,
/// all are.
TEST_F(Recommender, LearnsWithEachLossOptimizerAndKindOfTower) {
  const std::string deep =
      "model.two_tower={width: 8, user: {id: 0, features: club, layers: [dense: 12]}, "
      "item: {features: {column: tags, split: '|'}, numbers: price, layers: [dense: 16, relu, "
      "dense: 12]}}";
  for (const Words& options : std::vector<Words>{
           {},
           {"model.two_tower.negatives=50", "tables.optimizer=ftrl"},
           {"model.two_tower={width: 16, loss: bpr}", "train.epochs=20"},
           {"model.two_tower.loss=sampled", "tables.optimizer={type: adam, lr: 0.02}",
            "train.precision=fp32"},
           {deep, "train.optimizer={type: adam, lr: 0.01}", "train.push_every=2",
            "train.clip_norm=5"},
           {"cluster={workers: 16, shards: 3}", "tables.min_count=3", "--mode", "simulate"},
       }) {
    EXPECT_GT(summary_of(options)["metrics"]["recall@20"], 0.9)
        << ::testing::PrintToString(options);
  }
}

TEST_F(Recommender, GivesOneSyncModelInEveryModeOnAnyShardsAndUnderFaults) {
  for (const Words& model : {Words{"tables.min_count=2"},
                             Words{click, "data.test={fraction: 0.3}", "eval.batch_size=20"}}) {
    const auto run_with = [&](Words options) {
      options.append_range(model);
      options.insert(options.end(), {"train.consistency=sync", "train.epochs=3"});
      const json result = summary_of(options);
      return std::pair(result["model_digest"], result["metrics"]);
    };
    const auto expected = run_with({"eval.every=end"});
    EXPECT_EQ(run_with({"cluster.shards=3", "--mode", "processes"}), expected);
    EXPECT_EQ(
        run_with(
            {"cluster.shards=2", "--mode", "simulate", "checkpoint.every_seconds=0.2",
             "simulate={step_ms: 50, loss: 0.02, random_faults: {count: 12, within_seconds: 3}}"}),
        expected);
  }
}

/// A tenth of the labels are flipped, and the rest follow from a pair of features.
TEST_F(Recommender, PredictsClicks) {
  write_log("log.csv", 0, 800);
  ASSERT_EQ(run("out", {click, "data.test={last: 3, by: club}", "data.validation={fraction: 0.3}",
                        "train.epochs=30", "train.optimizer.lr=0.01", "tables.optimizer=adagrad"}),
            0)
      << said;
  const json metrics = summary("out")["metrics"];
  EXPECT_GT(metrics["val_auc"], 0.85);
  EXPECT_LT(metrics["val_loss"], 0.4);
  ASSERT_EQ(troupe({"eval", path("out")}), 0) << said;
  EXPECT_EQ(json::parse(said.substr(said.find('{')))["metrics"], metrics);
  ASSERT_EQ(troupe({"export", path("out"), "--embeddings", path("vectors")}), 0) << said;
  EXPECT_THAT(read_text(path("vectors/tags.tsv")), HasSubstr("\nx2\t"));
}

TEST_F(Recommender, ExportsAndRecommendsWhatItScoredWithoutItsData) {
  ASSERT_EQ(run("out", {"train.epochs=1", "eval.top_k=[3,10]", "data.validation={last: 1}"}), 0)
      << said;
  std::filesystem::remove(path("log.csv"));
  std::filesystem::remove_all(path("cache"));
  for (const std::string format : {"easyrec", "npy"}) {
    const auto in = [&](const char* name) { return (path(format) / name).string(); };
    ASSERT_EQ(troupe({"export", path("out"), "--embeddings", path(format), "--format", format}), 0)
        << said;
    Words words{"hit-rate",  "--top-k",         "3,10",  "--metric",  "ip",
                "--exclude", in("exclude.txt"), "--out", in("scored")};
    const Words files =
        format == "npy" ? Words{"--items",   in("items.npy"), "--item-ids",  in("items.ids.txt"),
                                "--queries", in("users.npy"), "--query-ids", in("users.ids.txt"),
                                "--truth",   in("truth.txt")}
                        : Words{"--items", in("items.tsv"), "--truth", in("truth.tsv")};
    words.append_range(files);
    ASSERT_EQ(troupe(words), 0) << said;
    for (const char* metric : {"recall@3", "ndcg@10", "hit_rate@10"})
      EXPECT_NEAR(summary(format + "/scored")["metrics"][metric], summary("out")["metrics"][metric],
                  1e-12);
  }
  ASSERT_EQ(troupe({"recommend", path("out"), "--user", "user, 7", "--top-k", "1"}), 0) << said;
  const std::string start = "user\trank\titem\tscore\nuser, 7\t1\t";
  ASSERT_THAT(said, ::testing::StartsWith(start + "92233720368547"));
  // The fifth column has the retrieved items that are not held out.
  EXPECT_THAT(read_text(path("easyrec/scored/details.tsv")),
              ::testing::ContainsRegex("user, 7(\t[^\t]*){3}\t" + said.substr(start.size(), 19)));
  ASSERT_EQ(troupe({"recommend", path("out"), "--all", "--out", path("all.tsv")}), 0) << said;
  EXPECT_EQ(std::ranges::count(read_text(path("all.tsv")), '\n'), 1 + 200 * 10);
  EXPECT_EQ(troupe({"recommend", path("out"), "--user", "nobody"}), 2);
  EXPECT_EQ(troupe({"export", path("out"), "--embeddings", path("npy")}), 2);
}

TEST_F(Recommender, StopsWhenValidationStopsImprovingAndKeepsTheBestModel) {
  const Words options{"data.validation={last: 1}", "eval={top_k: 3, patience: 4}",
                      "train.epochs=1000", "checkpoint.keep=1"};
  ASSERT_EQ(run("out", options), 0) << said;
  const json result = summary("out");
  const json& points = result["evaluations"];
  ASSERT_LT(points.size(), 1000);
  const json& best = points[points.size() - 5];
  for (const json& point : points)
    EXPECT_LE(point["metrics"]["val_recall@3"], best["metrics"]["val_recall@3"]);
  EXPECT_EQ(result["best"]["epoch"], best["epoch"]);
  EXPECT_EQ(result["metrics"], best["metrics"]);
  ASSERT_EQ(troupe({"eval", path("out")}), 0) << said;
  const json scored = json::parse(said.substr(said.find('{')));
  EXPECT_EQ(scored["metrics"], result["metrics"]);
  EXPECT_EQ(scored["model_digest"], result["model_digest"]);

  Words again = options;
  again.emplace_back("--resume");
  const auto files_before = contents("out");
  ASSERT_EQ(run("out", again), 0) << said;
  EXPECT_EQ(contents("out"), files_before);
  again.emplace_back("eval.patience=6");
  ASSERT_EQ(run("out", again), 0) << said;
  EXPECT_GT(summary("out")["samples"], result["samples"]);
}

TEST_F(Recommender, RejectsAHeldOutFileThatIsAlsoTrainedOn) {
  write_log("days/1.csv", 0, 50);
  write_log("days/2.csv", 0, 50);
  std::filesystem::create_hard_link(path("days/2.csv"), path("latest.csv"));
  const std::string train = "data.train=" + path("days/*.csv").string();
  for (const std::string split : {"test", "validation"}) {
    const std::string held_out = "data." + split + "=" + path("latest.csv").string();
    EXPECT_EQ(run("out", {train, held_out}), 2);
    EXPECT_THAT(said, HasSubstr("latest.csv is in both data.train and data." + split));
    EXPECT_EQ(troupe({"validate", job_file, "--set", train, "--set", held_out}), 2);
  }
  EXPECT_EQ(run("out", {"data.test=" + path("log.csv").string()}), 0) << said;
}

TEST_F(Recommender, UsesAFailedRunOnlyOnRequest) {
  ASSERT_EQ(run("failed", {"tables.memory=20kB"}), 3);
  for (Words command : {Words{"eval", path("failed")}, Words{"recommend", path("failed")},
                        Words{"export", path("failed"), "--embeddings", path("rows")},
                        Words{"export", path("failed"), "--onnx", path("model.onnx")}}) {
    EXPECT_EQ(troupe(command), 2) << command[0];
    EXPECT_THAT(said, ::testing::AllOf(HasSubstr("their budget"), HasSubstr("--last-checkpoint")));
    command.emplace_back("--last-checkpoint");
    EXPECT_EQ(troupe(command), 0) << said;
  }
  EXPECT_EQ(troupe({"predict", path("failed"), "--out", path("scores")}), 2);
  EXPECT_THAT(said, HasSubstr("--last-checkpoint"));
  const std::string warm_start = "train.warm_start=" + path("failed").string();
  EXPECT_EQ(run("next", {warm_start}), 2);
  EXPECT_EQ(run("next", {warm_start, "train.warm_start_last_checkpoint=true"}), 0) << said;
}

TEST_F(Recommender, GoesOnFromAnEarlierRunWithItsRowsStatesAndHistories) {
  const Words steady{"train.consistency=sync", "data.shuffle=false", "tables.min_count=15",
                     "model.two_tower.user.history=20"};
  const auto with = [&](Words options) {
    options.append_range(steady);
    return options;
  };
  ASSERT_EQ(run("first", with({"train.epochs=1", "cluster.shards=3"})), 0) << said;
  const std::string from_first = "train.warm_start=" + path("first").string();
  EXPECT_EQ(summary_of(with({"train.epochs=2", from_first, "--mode", "processes"}))["model_digest"],
            summary_of(with({"train.epochs=3"}))["model_digest"]);

  write_log("later.csv", 1000, 5);
  const Words later = with({from_first, "data.train=" + path("later.csv").string(), "--resume"});
  ASSERT_EQ(run("second", later), 0) << said;
  std::filesystem::remove_all(path("first"));
  Words longer = later;
  longer.emplace_back("train.epochs=9");
  ASSERT_EQ(run("second", longer), 0) << said;
  ASSERT_EQ(troupe({"recommend", path("second"), "--user", "user, 9", "--top-k", "1000"}), 0)
      << said;
  EXPECT_EQ(std::ranges::count(said, '\n'), 1 + 200 - 12);
}

TEST_F(Recommender, StopsWithACheckpointAtItsMemoryBudgetUnlessItMayEvict) {
  EXPECT_EQ(run("out", {"tables.memory=20kB"}), 3);
  EXPECT_THAT(said, HasSubstr("have reached their budget"));
  EXPECT_GT(summary("out")["samples"], 0);
  ASSERT_EQ(run("out", {"tables.memory=1MiB", "--resume"}), 0) << said;
  EXPECT_EQ(summary("out")["samples"], 8 * 2000);
  EXPECT_EQ(summary("out")["rows"], (json{{"user", 200}, {"item", 200}}));
  const json rows = summary_of({"tables={memory: 20kB, evict: true}"})["rows"];
  EXPECT_LE(rows["user"].get<int>() + rows["item"].get<int>(), 20'000 / (17 * sizeof(float)));
}

TEST_F(Recommender, CountsItemsThatTrainingNeverSawAsMisses) {
  folder.write("test.csv", "user,item\n\"user, 1\",new\n\"user, 2\",9223372036854775808\n");
  const json metrics = summary_of(
      {"data.test=" + path("test.csv").string(), "eval.top_k=1000", "train.epochs=1"})["metrics"];
  EXPECT_THAT(said, HasSubstr("1 test items were never seen in training"));
  EXPECT_EQ(metrics["hit_rate@1000"], 0.5);
  EXPECT_EQ(metrics["unseen_items"], 1);
}

TEST_F(Recommender, PassesTheChecksOfTheGeneratedExamples) {
  const std::filesystem::path examples = std::filesystem::path(TROUPE_SOURCE_DIR) / "examples";
  for (const char* name : {"generate-shop", "shop.yaml", "clicks.yaml"})
    std::filesystem::copy(examples / name, folder.path());
  // NOLINTNEXTLINE(bugprone-command-processor): the path is our own.
  ASSERT_EQ(std::system(fmt::format("bash '{}'", path("generate-shop").string()).c_str()), 0);
  for (const char* name : {"shop.yaml", "clicks.yaml"}) {
    job_file = path(name);
    EXPECT_EQ(summary_of({"data.cache=" + path("cache").string()})["checks"].size(), 1);
  }
}

TEST_F(Recommender, OpensARunOfTheFirstFormat) {
  const std::filesystem::path sample =
      std::filesystem::path(TROUPE_SOURCE_DIR) / "tests/apps/format-1-tables";
  std::filesystem::copy(sample, path("old"), std::filesystem::copy_options::recursive);
  // Its users' vectors are zeros, so each gets the most popular items that log.csv lacks for them.
  ASSERT_EQ(troupe({"recommend", path("old"), "--top-k", "2"}), 0) << said;
  EXPECT_EQ(std::regex_replace(said, std::regex("\t[^\t]*\n"), "\n"),
            "user\trank\titem\nann\t1\t-4\nann\t2\t6\nbob\t1\t3\nbob\t2\t6\n"
            "cy\t1\tx\ncy\t2\t-4\ndee\t1\tx\ndee\t2\t-4\n");
  job_file = path("old/job.resolved.yaml");
  ASSERT_EQ(run("old", {"--resume", "train.epochs=4", "data.cache=" + path("cache").string()}), 0)
      << said;
  EXPECT_THAT(said, HasSubstr("3 epochs in"));
}

TEST_F(Recommender, RefusesAJobThatDoesNotFitItsData) {
  for (const auto& [setting, message] : std::map<std::string, std::string>{
           {"model.two_tower.user.column=uid",
            "log.csv:1: `user,item,club,tags,price,clicked` has no column `uid`"},
           {"model.two_tower.item={numbers: club, layers: [dense: 16]}",
            "log.csv:2: in column `club`, `c0` is not a number"},
           {"model.two_tower.item.layers=[dense: 5]", "vectors of one width, but give 16 and 5"},
           {"checks={auc: {target: 0.5}}", "no metric `auc`"},
           {"eval.patience=2", "needs a metric to watch"},
           {"data.test={since: 2024-01-01}", "data.time"},
           {"tables.memory=lots", "must be a size"},
       }) {
    EXPECT_EQ(run("out", {setting}), 2) << setting;
    EXPECT_THAT(said, HasSubstr(message));
  }
}

}  // namespace
}  // namespace troupe::testing
