// Compatibility with the release of format 1. Commit 80bf82b wrote everything in format-1-runs/,
// the expected values too. Never regenerate them: a failure here means that users' runs break.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "runtime/checkpoint/catalogue.h"
#include "runtime/store/local_store.h"
#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

const fs::path kSampleDirectory = TROUPE_SOURCE_DIR "/tests/apps/format-1-runs";

json read_sample_json(const std::string& name) {
  return json::parse(read_text(kSampleDirectory / name));
}

std::vector<std::string> list_keys(const std::string& name) {
  const json object = read_sample_json(name);
  std::vector<std::string> keys;
  for (const auto& entry : object.items()) keys.push_back(entry.key());
  return keys;
}

class Format1 : public SmallJob, public ::testing::WithParamInterface<std::string> {
 protected:
  Format1() {
    program = TROUPE_USERS_PROGRAM;
    fs::copy(kSampleDirectory / "inputs", path("inputs"));
  }
};

class Format1Run : public Format1 {
 protected:
  /// The runs were written in /data, and their job files have absolute paths.
  Format1Run() {
    fs::copy(kSampleDirectory / GetParam(), path("stored"), fs::copy_options::recursive);
    const std::string job = read_text(path("stored/job.resolved.yaml"));
    job_file = folder.write("stored/job.resolved.yaml",
                            std::regex_replace(job, std::regex("/data/"), path("").string()));
  }

  /// CPUs differ in how they round sums.
  static void expect_values_near(const json& actual, const json& expected) {
    ASSERT_FALSE(expected.empty());
    for (const auto& [name, value] : expected.items())
      EXPECT_NEAR(actual.at(name), value, 1e-4) << name;
  }

  void expect_released_result(const std::string& run_name, const std::string& operation) {
    const json actual = summary(run_name);
    const json expected = read_sample_json("expected.json").at(GetParam()).at(operation);
    EXPECT_EQ(actual["samples"], expected["samples"]);
    EXPECT_EQ(actual.value("rows", json()), expected.value("rows", json()));
    expect_values_near(actual["metrics"], expected["metrics"]);
    // Ranking metrics are too coarse to show a lost optimizer state. User u1 is known only from the
    // run that the stored one was warm-started from.
    if (expected.contains("scores_of_u1"))
      expect_values_near(get_item_scores(run_name, "u1"), expected["scores_of_u1"]);
  }

  json get_item_scores(const std::string& run_name, const std::string& user) {
    EXPECT_EQ(troupe({"recommend", path(run_name), "--user", user, "--include-seen"}), 0) << said;
    std::istringstream lines(said.substr(said.find(user)));
    json scores;
    for (std::string name, rank, item, score; lines >> name >> rank >> item >> score;)
      scores[item] = std::stod(score);
    return scores;
  }
};

TEST_P(Format1Run, EvaluatesToItsStoredMetrics) {
  const auto files_before = contents("stored");
  ASSERT_EQ(troupe({"eval", path("stored")}), 0) << said;
  const json evaluated = json::parse(said.substr(said.find("{\n")));
  EXPECT_EQ(evaluated["model_digest"], summary("stored")["model_digest"]);
  expect_values_near(evaluated["metrics"], summary("stored")["metrics"]);
  EXPECT_EQ(contents("stored"), files_before);
}

TEST_P(Format1Run, ResumesAsTheReleaseDid) {
  const json stored = summary("stored");
  ASSERT_EQ(run("stored", {"--resume", "train.epochs=4", "cluster.shards=3"}), 0) << said;
  EXPECT_THAT(said, ::testing::HasSubstr("2 epochs in"));
  EXPECT_EQ(summary("stored")["evaluations"][0], stored["evaluations"][0]);
  expect_released_result("stored", "resumed");
}

TEST_P(Format1Run, WarmStartsAsTheReleaseDid) {
  Words options{"train.warm_start=" + path("stored").string(), "train.epochs=1"};
  // With `dense`, that optimizer requires its saved state, which a warm start does not keep.
  if (GetParam() == "optimizer-and-actors") options.emplace_back("train.optimizer.dense=false");
  ASSERT_EQ(run("out", options), 0) << said;
  EXPECT_THAT(said, ::testing::HasSubstr("warm start from"));
  // A warm start is a new run, so it has no stored result where a default has changed.
  if (read_sample_json("expected.json").at(GetParam()).contains("warm_started"))
    expect_released_result("out", "warm_started");
}

INSTANTIATE_TEST_SUITE_P(Stored, Format1Run, ::testing::ValuesIn(list_keys("expected.json")),
                         [](const auto& test) {
                           return std::regex_replace(test.param, std::regex("-"), "_");
                         });

class Format1Fingerprint : public Format1 {};

TEST_P(Format1Fingerprint, EqualsThatOfTheRelease) {
  const json expected = read_sample_json("fingerprints.json").at(GetParam());
  const std::vector<std::string> job_lines = expected["job"];
  job_file = folder.write("job.yaml", fmt::to_string(fmt::join(job_lines, "\n")));
  ASSERT_EQ(run("out"), 0) << said;
  const auto store = open_local_store(path("out/checkpoints"));
  const Manifest manifest = open_checkpoint(*store, list_checkpoints(*store).at(0)).manifest;

  json identity = expected["identity"];
  // In a new run, a click model's `fraction` chooses other rows. The stored run default-optimizer
  // covers those of format 1.
  if (GetParam() == "click_without_pairs")
    identity["data set"] = identity["data set"].get<std::string>().replace(0, 2, "13");
  EXPECT_EQ(json(manifest.identity), identity);
  json parameters = json::array();
  for (const Parameter& parameter : manifest.parameters) {
    parameters.push_back(fmt::format("{} [{}] segment {} offset {}", parameter.name,
                                     fmt::join(parameter.shape, ", "),
                                     std::to_underlying(parameter.segment), parameter.offset));
  }
  EXPECT_EQ(parameters, expected["parameters"]);
  json tables = json::array();
  for (const SavedTable& table : manifest.tables) {
    tables.push_back(fmt::format("{} width {} states {} {}", table.name, table.width, table.states,
                                 table.optimizer));
  }
  EXPECT_EQ(tables, expected["tables"]);
  // At a learning rate of 0 the digest covers the initializers, the ids' keys and the sampled rows.
  // Jobs with batch norm or FTRL change values even then, and have none.
  if (expected.contains("initial_digest")) {
    EXPECT_EQ(expected["initial_digest"], manifest.digest());
  }
}

INSTANTIATE_TEST_SUITE_P(Golden, Format1Fingerprint,
                         ::testing::ValuesIn(list_keys("fingerprints.json")),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace troupe::testing
