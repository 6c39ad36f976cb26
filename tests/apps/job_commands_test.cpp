#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using JobCommands = SmallJob;

TEST_F(JobCommands, InitWritesJobsThatAreValidAndReplacesNoFile) {
  std::string rows = "user,item,clicked\n";
  for (int row = 0; row < 200; ++row)
    rows += std::to_string(row % 20) + "," + std::to_string(row % 23) +
            (row % 3 == 0 ? ",1\n" : ",0\n");
  folder.write("interactions.csv", rows);
  folder.write("views.csv", rows);
  folder.write("items.tsv", "1\t0.5,1\n");
  folder.write("truth.tsv", "7\t1\t1,1\t1\n");
  for (const std::string kind : {"classifier", "two-tower", "click", "hit-rate"}) {
    ASSERT_EQ(troupe({"init", kind, path(kind + ".yaml")}), 0) << said;
    Words validate{"validate", path(kind + ".yaml")};
    if (kind != "hit-rate")
      validate.insert(
          validate.end(),
          {"--set", (kind == "classifier" ? "data.dir=" : "data.cache=") + path("data").string()});
    EXPECT_EQ(troupe(validate), 0) << said;
  }
  const std::string before = read_text(job_file);
  EXPECT_EQ(troupe({"init", "click", job_file}), 2);
  EXPECT_EQ(read_text(job_file), before);
}

TEST_F(JobCommands, ValidateShowsShapesPlacementAndMemory) {
  ASSERT_EQ(troupe({"validate", job_file}), 0) << said;
  EXPECT_THAT(said,
              AllOf(ContainsRegex("conv 6 3x3/1 same +.8, 8, 6. +60\n"),
                    ContainsRegex("dense 16 +.16. +1,552\n"),
                    ContainsRegex("shard 1 .*dense1.weight .[0-9]+%."),
                    ContainsRegex("worker 2 +cpu"), ContainsRegex("each worker +[0-9.]+ KiB")));
  EXPECT_EQ(troupe({"validate", job_file, "--set", "checks.auc.target=1"}), 2);
}

TEST_F(JobCommands, FfdlKeysTakeEffect) {
  const Words manifest{
      "cluster={}", "learners=4",        "cpus=0.5",
      "gpus=0",     "train.device=auto", "framework={name: tensorflow, command: python train.py}",
      "--mode",     "processes"};
  ASSERT_EQ(run("out", manifest), 0) << said;
  EXPECT_THAT(said, AllOf(HasSubstr("workers: 3, shards: 1"), HasSubstr("1 thread)"),
                          ::testing::Not(HasSubstr("using the CPU"))));
  EXPECT_EQ(said.find("`framework` is unused"), said.rfind("`framework` is unused"));
  EXPECT_THAT(said, HasSubstr("`framework` is unused"));
  EXPECT_EQ(run("small", {"memory=0.01Mb"}), 2);
  EXPECT_THAT(said, HasSubstr("`memory` gives each node 9.8 KiB"));
  EXPECT_EQ(run("both", {"learners=9", "cluster.workers=2"}), 2);
  EXPECT_EQ(troupe({"run", folder.write("bare.yaml", "framework: {name: caffe}\nlearners: 1\n")}),
            2);
  EXPECT_THAT(said, HasSubstr("add the sections `model`, `data` and `train`"));
}

TEST_F(JobCommands, EachHelpHasAnExample) {
  ASSERT_EQ(troupe({"--help"}), 0);
  std::istringstream lines(said.substr(said.find("Subcommands:\n") + 13));
  int commands = 0;
  for (std::string line; std::getline(lines, line) && !line.empty(); ++commands) {
    const std::string name = line.substr(2, line.find(' ', 2) - 2);
    EXPECT_EQ(troupe({name, "--help"}), 0);
    EXPECT_THAT(said, HasSubstr("Example: troupe " + name));
  }
  EXPECT_GE(commands, 15);
}

}  // namespace
}  // namespace troupe::testing
