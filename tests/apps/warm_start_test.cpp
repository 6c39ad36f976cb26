// A warm start matches a recommender's features by name.
#include <nlohmann/json.hpp>

#include "tests/apps/recommender_fixture.h"

namespace troupe::testing {
namespace {

class RecommenderWarmStart : public Recommender {
 protected:
  RecommenderWarmStart() {
    job_file =
        folder.write("job.yaml",
                     "data: {format: csv, train: log.csv, test: {fraction: 0.2}, cache: cache}\n"
                     "train: {batch_size: 128, consistency: sync, precision: fp32, device: cpu}");
  }

  std::string format_features() const {
    return fmt::format("features: [{}], numbers: [{}]", fmt::join(features, ", "),
                       fmt::join(numbers, ", "));
  }

  nlohmann::json train(const std::string& model, const std::string& warm_start = "") {
    Words options{"model=" + fmt::format(fmt::runtime(model), format_features()), "train.epochs=2",
                  "train.optimizer={type: adam, lr: 0.01}"};
    if (!warm_start.empty()) options.push_back("train.warm_start=" + path(warm_start).string());
    return summary_of(options)["metrics"];
  }

  Words features{"club", "{column: tags, split: '|'}", "{column: price, table: prices}"};
  Words numbers{"price"};
};

/// Training goes on, so the optimizer's states must have moved with their weights.
TEST_F(RecommenderWarmStart, GivesTheSameModelForAnyOrderOfFeatures) {
  int run_count = 0;
  for (const std::string model :
       {"{{click: {{label: clicked, width: 4, {}, layers: [dense: 8, tanh]}}}}",
        "{{click: {{label: clicked, width: 4, {}, layers: [batch_norm, tanh, dense: 8]}}}}",
        "{{two_tower: {{width: 8, item: {{{}, layers: [dense: 8]}}}}}}"}) {
    train(model);
    const std::string source = fmt::format("run{}", ++run_count);
    const nlohmann::json expected = train(model, source);
    ++run_count;
    for (int trial = 0; trial < 3; ++trial, ++run_count) {
      for (const Words previous = features; features == previous;)
        std::ranges::shuffle(features, random);
      const nlohmann::json actual = train(model, source);
      for (const auto& [name, value] : expected.items())
        EXPECT_NEAR(actual.at(name), value, 1e-3) << name << " of " << model << format_features();
    }
  }
}

TEST_F(RecommenderWarmStart, KeepsTheWeightsOfTheOtherFeaturesWhenOneIsAdded) {
  const std::string model =
      "{{click: {{label: clicked, width: 4, {}, layers: [dense: 16, relu]}}}}";
  features = {"club", "{column: tags, split: '|'}"};
  const Words options{"model=" + fmt::format(fmt::runtime(model), format_features()),
                      "train.optimizer={type: adam, lr: 0.02}", "train.epochs=30"};
  const double trained_auc = summary_of(options)["metrics"]["auc"];
  ASSERT_GT(trained_auc, 0.8);
  features.insert(features.begin(), "user");
  const auto metrics =
      summary_of({"model=" + fmt::format(fmt::runtime(model), format_features()),
                  "train.optimizer.lr=0", "train.warm_start=" + path("run1").string()})["metrics"];
  EXPECT_THAT(said, ::testing::HasSubstr("except for table user, the weights of `user`"));
  EXPECT_NEAR(metrics["auc"], trained_auc, 0.02);
}

TEST_F(RecommenderWarmStart, GivesAnAddedNumberNoWeightAtFirst) {
  const std::string model = "{{click: {{label: clicked, width: 4, {}, layers: [dense: 8, relu]}}}}";
  numbers.clear();
  const double trained_loss = train(model)["loss"];
  numbers = {"price"};
  const auto result =
      summary_of({"model=" + fmt::format(fmt::runtime(model), format_features()),
                  "train.optimizer.lr=0", "train.warm_start=" + path("run1").string()});
  EXPECT_NEAR(result["metrics"]["loss"], trained_loss, 1e-6);
}

TEST_F(RecommenderWarmStart, KeepsTheFeaturesOfItemsThatOnlyTheEarlierRunHad) {
  const std::string model = "{{two_tower: {{width: 8, item: {{id: 0, {}, layers: [dense: 8]}}}}}}";
  train(model);
  const std::string log =
      folder.write("next.csv", "user,item,club,tags,price\nu1,a,c1,t1,1\nu1,b,c2,t2,2\n");
  const auto get_best_score = [&](const std::string& run_name) {
    EXPECT_EQ(troupe({"recommend", path(run_name), "--user", "user, 3", "--include-seen"}), 0)
        << said;
    const std::string line = said.substr(0, said.find("\nuser, 3\t2\t"));
    return std::stod(line.substr(line.rfind('\t')));
  };
  std::ranges::reverse(features);
  summary_of({"model=" + fmt::format(fmt::runtime(model), format_features()), "data.train=" + log,
              "data.test={last: 1}", "train.optimizer.lr=0",
              "train.warm_start=" + path("run1").string()});
  EXPECT_NEAR(get_best_score("run2"), get_best_score("run1"), 1e-5);
}

TEST_F(RecommenderWarmStart, NeverGivesOneTowerTheWeightsOfTheOther) {
  train("{{two_tower: {{width: 8, user: {{layers: [dense: 8]}}, item: {{layers: [dense: 8]}}}}}}");
  EXPECT_EQ(run("out", {"model={two_tower: {width: 8, item: {layers: [dense: 8]}}}",
                        "train.warm_start=" + path("run1").string()}),
            2);
  EXPECT_THAT(said, ::testing::HasSubstr("another number of layers"));
}

}  // namespace
}  // namespace troupe::testing
