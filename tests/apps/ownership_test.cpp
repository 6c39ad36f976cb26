// No command changes or removes a file that Troupe did not write.
#include <nlohmann/json.hpp>

#include "runtime/text/npy.h"
#include "tests/apps/recommender_fixture.h"

namespace troupe::testing {
namespace {

/// Names that Troupe writes, and names close to them.
const Words kContestedNames{"catalogue/items.csv",
                            "catalogue/2023/archive.npy",
                            "catalogue.draft/notes.txt",
                            "catalogue.inherited/items.csv",
                            "checkpoints/cut-000000-00000000.manifest.bak",
                            "checkpoints/cut-0.txt",
                            "details.tsv",
                            "job.resolved.yaml",
                            "job.resolved.yaml.draft",
                            "junit.xml",
                            "metrics.jsonl",
                            "model.source.onnx",
                            "nodes.json",
                            "nodes.json.draft",
                            "nodes/coordinator/metadata.json",
                            "output_0.npy",
                            "output_1.npy",
                            "output_0.npy.draft",
                            "report.html",
                            "report.md.draft",
                            "result",
                            "run-format",
                            "run.lock",
                            "result.draft",
                            "summary.json",
                            "summary.json.draft",
                            "timeline.json"};

class FileOwnership : public Recommender {
 protected:
  FileOwnership() { EXPECT_EQ(run("model", {"train.epochs=1"}), 0) << said; }

  void expect_user_files_intact(const std::string& directory, const Words& names) const {
    for (const std::string& name : names)
      EXPECT_EQ(read_text(path(directory) / name), "the user's") << name << " after " << said;
  }
};

TEST_F(FileOwnership, NoCommandTouchesAUserFileInItsOutputDirectory) {
  const std::vector<float> row(16, 1);
  write_npy(path("row.npy"), npy_type<float>(), {1, 16}, std::as_bytes(std::span(row)));
  const std::string row_file = path("row.npy");
  const std::string model = path("model");
  const std::string out = path("out");
  const std::vector<Words> commands{
      arguments("out", {"train.epochs=1", "--timeline"}),
      arguments("out", {"train.epochs=1", "--timeline", "--resume"}),
      arguments("out", {"train.epochs=1", "--resume", "--mode", "processes"}),
      {"predict", model, "--input", "user_features=" + row_file, "--input",
       "item_features=" + row_file, "--out", out},
      {"recommend", model, "--out", out + "/result"},
      {"export", model, "--onnx", out + "/result"},
      {"report", model, "--out", out + "/report.md"}};
  for (const Words& command : commands) {
    int success_count = 0;
    for (const std::string& name : kContestedNames) {
      std::filesystem::remove_all(out);
      folder.write("out/" + name, "the user's");
      const int status = troupe(command);
      EXPECT_THAT(status, ::testing::AnyOf(0, 2)) << said;
      success_count += status == 0 ? 1 : 0;
      expect_user_files_intact("out", {name});
    }
    EXPECT_GT(success_count, 5) << command[0] << ": " << said;
  }
}

TEST_F(FileOwnership, ResumingKeepsWhatTheUserAddedToTheRun) {
  const Words names{"checkpoints/cut-000001-00000001.manifest.bak", "checkpoints/cut-0.txt",
                    "summary.json.draft", "catalogue.draft/notes.txt"};
  for (const std::string& name : names) folder.write("model/" + name, "the user's");
  ASSERT_EQ(run("model", {"--resume", "train.epochs=2", "checkpoint.keep=1"}), 0) << said;
  expect_user_files_intact("model", names);
}

TEST_F(FileOwnership, ARestartWithoutACheckpointReplacesOnlyAnIntactCatalogue) {
  const auto remove_results = [&] {
    std::filesystem::remove_all(path("model/checkpoints"));
    std::filesystem::create_directory(path("model/checkpoints"));
    std::filesystem::remove(path("model/summary.json"));
  };
  remove_results();
  ASSERT_EQ(run("model", {"--resume", "train.epochs=1"}), 0) << said;
  for (const std::string name : {"catalogue/notes.txt", "catalogue/mine.npy"}) {
    remove_results();
    const std::filesystem::path file = folder.write("model/" + name, "the user's");
    EXPECT_EQ(run("model", {"--resume"}), 2);
    expect_user_files_intact("model", {name});
    std::filesystem::remove(file);
  }
}

}  // namespace
}  // namespace troupe::testing
