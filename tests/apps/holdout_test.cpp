// What becomes of held-out rows, and of users that training has not seen.
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/apps/recommender_fixture.h"

namespace troupe::testing {
namespace {

using nlohmann::json;

class Holdouts : public Recommender {
 protected:
  Words list_recommendations(const std::string& run_name, const std::string& user, int count) {
    EXPECT_EQ(
        troupe({"recommend", path(run_name), "--user", user, "--top-k", std::to_string(count)}), 0)
        << said;
    std::istringstream lines(said.substr(said.find('\n')));
    Words items;
    for (std::string name, rank, item, score; lines >> name >> rank >> item >> score;)
      items.push_back(item);
    return items;
  }

  json score_export(const std::string& run_name, const std::string& format) {
    const std::string directory = run_name + "-" + format;
    const auto in = [&](const char* name) { return (path(directory) / name).string(); };
    EXPECT_EQ(
        troupe({"export", path(run_name), "--embeddings", path(directory), "--format", format}), 0)
        << said;
    Words words{"hit-rate",  "--top-k",         "3",     "--metric",  "ip",
                "--exclude", in("exclude.txt"), "--out", in("scored")};
    const Words npy_files{"--items",   in("items.npy"), "--item-ids",  in("items.ids.txt"),
                          "--queries", in("users.npy"), "--query-ids", in("users.ids.txt"),
                          "--truth",   in("truth.txt")};
    const Words tsv_files{"--items", in("items.tsv"), "--truth", in("truth.tsv")};
    words.append_range(format == "npy" ? npy_files : tsv_files);
    EXPECT_EQ(troupe(words), 0) << said;
    return summary(directory + "/scored")["metrics"];
  }
};

TEST_F(Holdouts, AreNeverRecommendedAndAreTrainedOnAtAWarmStart) {
  folder.write("log.csv", "user,item\nann,a\nann,b\nann,c\nbob,c\nbob,d\nbob,late\n");
  folder.write("next.csv", "user,item\ncy,a\ncy,d\ncy,b\n");
  const Words options{"data.test={last: 1}", "train.epochs=1"};
  summary_of(options);
  EXPECT_EQ(list_recommendations("run1", "ann", 9), Words{"d"});

  const std::string warm_start = "train.warm_start=" + path("run1").string();
  EXPECT_EQ(summary_of({options[0], options[1], warm_start})["samples"], 4) << "still held out";
  EXPECT_EQ(summary_of({options[0], options[1], warm_start,
                        "data.train=" + path("next.csv").string()})["samples"],
            2 + 2);
  EXPECT_THAT(list_recommendations("run3", "ann", 9), ::testing::UnorderedElementsAre("d", "late"));
  EXPECT_EQ(troupe({"eval", path("run3")}), 0) << said;
}

/// Each row has its own id, so a test row has a table row only if an earlier run trained on it.
TEST_F(Holdouts, OfAClickModelStayTheSameAsTheLogSlides) {
  const auto train = [&](int first_row, const Words& more) {
    std::string text = "id,other,label\n";
    for (int row = first_row; row < first_row + 300; ++row)
      text += fmt::format("r{},x,{}\n", row, row % 2);
    folder.write("log.csv", text);
    Words options{"model={click: {features: id}}", "data.test={fraction: 0.5}", "train.epochs=1"};
    options.append_range(more);
    return summary_of(options)["rows"]["id"].get<int>();
  };
  const int first_count = train(0, {});
  const int later_count = train(300, {});
  train(0, {});
  train(101, {"model.click.features=[other, id]", "train.warm_start=" + path("run3").string()});
  EXPECT_EQ(train(300, {"train.warm_start=" + path("run4").string()}), first_count + later_count);
}

TEST_F(Holdouts, OfAClickModelSplitRepeatedRowsToo) {
  std::string text = "id,label\n";
  for (int row = 0; row < 2000; ++row) text += fmt::format("r{},{}\n", row % 2, row % 2);
  folder.write("log.csv", text);
  const json result =
      summary_of({"model={click: {features: id}}", "data.test={fraction: 0.2}", "train.epochs=1"});
  EXPECT_NEAR(result["samples"], 1600, 60);
}

TEST_F(Holdouts, SkipUnknownUsersAndGiveThemThePopularItems) {
  folder.write("log.csv", "user,item\nann,z\nann,a\nbob,z\nbob,m\ncy,z\ncy,m\n");
  const std::string test = folder.write("test.csv", "user,item\nann,m\nnew,a\nnewer,a\n");
  const json metrics = summary_of({"data.test=" + test, "eval.top_k=1"})["metrics"];
  EXPECT_EQ(metrics["recall@1"], 1);
  EXPECT_EQ(metrics["skipped_queries"], 2);
  EXPECT_EQ(list_recommendations("run1", "new", 9), (Words{"z", "m"}));
}

TEST_F(Holdouts, GiveTheSameMetricsFromAnExportWithAnyIds) {
  const Words odd_ids{"guest", "id",         "[a]",          "\"x, y\"", "\",\"",    "=A1",
                      "a|b",   "\"a\"\"b\"", "\"a\\\"\"b\"", "-5",       "\"a\tb\"", "größe"};
  for (size_t trial = 0; trial < odd_ids.size(); ++trial) {
    // It sorts first, where a header would be.
    const auto make_id = [&](char prefix, size_t index) {
      return index == 0 ? odd_ids[trial] : fmt::format("{}{}", prefix, index);
    };
    std::string text = "user,item\n";
    for (size_t row = 0; row < 120; ++row)
      text += make_id('u', row % 12) + "," + make_id('i', random() % 20) + "\n";
    folder.write("log.csv", text + "cold,i1\n");
    const json expected =
        summary_of({"data.test={fraction: 0.3}", "eval.top_k=3", "train.epochs=1"})["metrics"];
    for (const char* format : {"easyrec", "npy"}) {
      EXPECT_NEAR(score_export(fmt::format("run{}", trial + 1), format)["recall@3"],
                  expected["recall@3"], 1e-12)
          << odd_ids[trial] << " as " << format;
    }
  }
}

}  // namespace
}  // namespace troupe::testing
