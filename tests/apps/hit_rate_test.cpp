#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <set>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class HitRate : public SmallJob {
 protected:
  Words command(const std::string& out, const Words& options) const {
    Words words{"hit-rate",        "--items", path("items.tsv"), "--truth",
                path("truth.tsv"), "--out",   path(out)};
    words.append_range(options);
    return words;
  }
  std::string details(const std::string& out) const { return read_text(path(out) / "details.tsv"); }

  /// Whole numbers make many exact ties. The ids lie above 2^53, in no order.
  void write_random(size_t item_count, size_t query_count) {
    const auto draw = [&] {
      return Vector{int(random() % 7) - 3, int(random() % 7) - 3, int(random() % 7) - 3};
    };
    std::string text = "id:int64\tfeature:string\n";
    for (size_t i = 0; i < item_count; ++i) {
      const auto& [id, vector] =
          items.emplace_back((uint64_t{1} << 53U) + i * 7919 % item_count, draw());
      text += fmt::format("{}\t{}\n", id, fmt::join(vector, ","));
    }
    folder.write("items.tsv", text);
    text.clear();
    for (size_t i = 0; i < query_count; ++i) {
      auto& [truth, vector] = queries.emplace_back(std::set<uint64_t>(), draw());
      while (truth.size() < 1 + i % 40) truth.insert(items[random() % item_count].first);
      text += fmt::format("q{}\t{}\t{}\t1\n", i, fmt::join(truth, ","), fmt::join(vector, ","));
    }
    folder.write("truth.tsv", text);
  }

  using Vector = std::array<int, 3>;
  std::mt19937 random{1};
  std::vector<std::pair<uint64_t, Vector>> items;
  std::vector<std::pair<std::set<uint64_t>, Vector>> queries;
};

TEST_F(HitRate, FollowsItsDefinitions) {
  folder.write("items.tsv", "id:int64\tfeature:string\n30\t1,0\n-1\t1,0\n20\t0,2\n10\t-1,-1\n");
  folder.write("truth.tsv",
               "a\t30,30,99\t1,0\t1\n"
               "b\t20,10\t0,1|-1,-1|1,0\t2\n"
               "c\t\t1,1\t1\n"
               "d\t20\t0,1\t0\n");
  ASSERT_EQ(troupe(command("out", {"--top-k", "1,2", "--metric", "ip"})), 0) << said;
  EXPECT_EQ(details("out"),
            "a\t-1,30\t1,1\t0.5\t-1\t1\n"
            "b\t20,-1,10\t2,0,2\t1\t-1\t0\n"
            "d\t\t\t0\t\t\n");
  EXPECT_EQ(summary("out")["metrics"], (json{{"hits", 3},
                                             {"hits@1", 2},
                                             {"hits@2", 3},
                                             {"truth_items", 5},
                                             {"unseen_items", 1},
                                             {"queries", 3},
                                             {"skipped_queries", 1},
                                             {"hit_rate@1", 0.4},
                                             {"hit_rate@2", 0.6},
                                             {"recall@1", 1.0 / 3},
                                             {"recall@2", 0.5},
                                             {"any_hit@1", 1.0 / 3},
                                             {"any_hit@2", 2.0 / 3}}));
  EXPECT_THAT(said, HasSubstr("1 true items are listed twice"));

  folder.write("seen.txt", "a -1 77\n");
  ASSERT_EQ(
      troupe(command("l2", {"--top-k", "1000", "--metric", "l2", "--exclude", path("seen.txt")})),
      0)
      << said;
  EXPECT_THAT(details("l2"), ::testing::StartsWith("a\t30,10,20\t0,5,5\t0.5\t10,20\t5,5\n"));
}

TEST_F(HitRate, EqualsABruteForceOnAnyNumberOfWorkersInEveryMode) {
  write_random(300, 1009);
  constexpr size_t kTop = 25;
  std::string lists;
  int hits = 0;
  double ndcg = 0;
  for (const auto& [truth, query] : queries) {
    std::set<std::pair<int, uint64_t>> ranked;
    for (const auto& [id, item] : items)
      ranked.emplace(-std::inner_product(item.begin(), item.end(), query.begin(), 0), id);
    double gain = 0;
    double ideal = 0;
    for (size_t rank = 0; rank < kTop; ++rank) {
      const uint64_t id = ranked.extract(ranked.begin()).value().second;
      lists += fmt::format("{}{}", id, rank + 1 < kTop ? "," : "\n");
      hits += truth.count(id);
      gain += truth.count(id) / std::log2(rank + 2);
      ideal += (rank < truth.size() ? 1 : 0) / std::log2(rank + 2);
    }
    ndcg += gain / ideal / queries.size();
  }
  for (const auto& [workers, mode] :
       {std::pair{"1", "threads"}, {"3", "processes"}, {"8", "simulate"}}) {
    ASSERT_EQ(troupe(command(
                  mode, {"--top-k", "25", "--metric", "ip", "--workers", workers, "--mode", mode})),
              0)
        << said;
    EXPECT_EQ(summary(mode)["metrics"], summary("threads")["metrics"]);
    EXPECT_EQ(details(mode), details("threads"));
  }
  EXPECT_EQ(summary("threads")["metrics"]["hits"], hits);
  EXPECT_NEAR(summary("threads")["metrics"]["ndcg@25"], ndcg, 1e-12);
  std::istringstream lines(details("threads"));
  std::string found;
  for (std::string id, list, rest; lines >> id >> list && std::getline(lines, rest);)
    found += list + "\n";
  EXPECT_EQ(found, lists);
}

TEST_F(HitRate, IsTheSameWithItemsThatDoNotFitAndWithNodesKilled) {
  write_random(270'000, 3000);
  const Words options{"--top-k", "10", "--metric", "cosine", "--workers", "3"};
  ASSERT_EQ(troupe(command("calm", options)), 0) << said;
  Words stormy = command("stormy", options);
  stormy.insert(stormy.end(), {"--memory", "1KB", "--mode", "simulate", "--set",
                               "simulate={step_ms: 1000, loss: 0.05, duplication: 0.1}", "--set",
                               "simulate.random_faults={count: 12, within_seconds: 3}"});
  ASSERT_EQ(troupe(stormy), 0) << said;
  EXPECT_THAT(said, HasSubstr("partial, "));
  EXPECT_EQ(summary("stormy")["metrics"], summary("calm")["metrics"]);
  EXPECT_EQ(details("stormy"), details("calm"));

  Words killed = command("killed", options);
  killed.insert(killed.end(), {"--mode", "processes"});
  Command job(killed);
  job.wait_for("computing on");
  for (const json& node : json::parse(read_text(path("killed/nodes.json")))) {
    if (node["role"] == "worker" && node["index"] != 0) kill(node["pid"], SIGKILL);
  }
  ASSERT_EQ(job.finish(), 0) << job.output();
  EXPECT_EQ(details("killed"), details("calm"));
}

TEST_F(HitRate, RefusesBadTablesWithTheirFileAndLine) {
  const std::string good_items = "1\t1,2\n2\t3,4\n";
  const std::string good_truth = "q\t1\t1,2\t1\n";
  for (const auto& [item_text, truth_text, message] : std::vector<std::array<std::string, 3>>{
           {good_items + "3\t1,2,3\n", good_truth,
            "items.tsv:3: a vector has 3 numbers, but the first item's has 2"},
           {good_items + "3\t1,nan\n", good_truth, "items.tsv:3: `nan` is NaN"},
           {good_items + "1\t5,6\n", good_truth, "items.tsv:3: the item id `1` is repeated"},
           {good_items + "3\n", good_truth, "items.tsv:3: the row has 1 cells, not 2"},
           {good_items, good_truth + "r\t1\t1,2|3\t1\n", "truth.tsv:2: a vector has 1 numbers"},
           {good_items, good_truth + "r\t1\t1,2\t2\n", "truth.tsv:2: `2` vectors cannot count"},
           {good_items, "q\t\t1,2\t1\n", "has a true item"},
           {"1.0\t1,2\n", good_truth, "true ones look like `1`, and items like `1.0`"},
           {"", good_truth, "items.tsv has no items"},
       }) {
    folder.write("items.tsv", item_text);
    folder.write("truth.tsv", truth_text);
    EXPECT_EQ(troupe(command("out", {"--top-k", "1", "--metric", "ip"})), 2);
    EXPECT_THAT(said, HasSubstr(message));
    EXPECT_FALSE(exists(path("out")));
  }
}

}  // namespace
}  // namespace troupe::testing
