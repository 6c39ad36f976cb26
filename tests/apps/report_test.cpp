#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <thread>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Reporting : public SmallJob {
 protected:
  std::vector<json> lines_of(const std::string& file, const std::string& kind = "") const {
    std::vector<json> lines;
    std::ifstream stream(path(file));
    for (std::string text; std::getline(stream, text);) {
      if (const json line = json::parse(text); line.value("kind", "") == kind)
        lines.push_back(line);
    }
    return lines;
  }
  json metadata(const std::string& out, const std::string& node) const {
    return json::parse(read_text(path(out) / "nodes" / node / "metadata.json"));
  }
  int check(const std::string& target, const std::string& checks) {
    return troupe({"check", path(target), "--checks", folder.write("checks.yaml", checks)});
  }
};

TEST_F(Reporting, AFailedCheckIsInEveryReport) {
  ASSERT_EQ(
      run("out", {"checks={defaults: {aggregation: max}, 'tensorflow:loss': {target: ..0}, "
                  "accuracy: {target: 0.5}, 'onnx:size': {target: 1.., if-not-found: success}}"}),
      1)
      << said;
  EXPECT_THAT(read_text(path("out/report.md")),
              AllOf(HasSubstr("## small: checks failed"), HasSubstr("| tensorflow:loss | max | "),
                    HasSubstr("| shard | 2 | "), HasSubstr("| all nodes | finished | ")));
  const std::string page = read_text(path("out/report.html"));
  for (const char* part :
       {"✗ failed", "Confusion", "worker 2", "Staleness", "time went", "Recoveries"})
    EXPECT_THAT(page, HasSubstr(part));
  for (const char* load : {"<script", "<link", "src=", "url(", "@import"})
    EXPECT_THAT(page, Not(HasSubstr(load)));
  pugi::xml_document junit;
  ASSERT_TRUE(junit.load_file(path("out/junit.xml").c_str()));
  EXPECT_EQ(junit.select_nodes("//testcase").size(), 4);
  EXPECT_EQ(junit.select_nodes("//testcase[@name='max tensorflow:loss']/failure").size(), 1);
  EXPECT_EQ(junit.select_nodes("//failure").size(), 1);
}

TEST_F(Reporting, TheConfusionMatrixAddsUpToTheAccuracy) {
  const json result = summary_of({"train.epochs=1", "train.optimizer.lr=0.0005"});
  double all = 0;
  double right = 0;
  const json evaluation = lines_of("run1/metrics.jsonl", "eval").at(0);
  for (const json& cell : evaluation["confusion"]) {
    all += cell[2].get<int>();
    if (cell[0] == cell[1]) right += cell[2].get<int>();
  }
  EXPECT_EQ(all, 90);
  EXPECT_LT(right, all);
  EXPECT_EQ(right / all, result["metrics"]["accuracy"]);
}

TEST_F(Reporting, WorkThatWasRolledBackLeavesTheEvents) {
  const json result =
      summary_of({"--mode", "simulate", "checkpoint.every_seconds=end",
                  "simulate={step_ms: 100, faults: [{type: crash, at: 1.8, node: shard 1}]}"});
  ASSERT_EQ(result["recoveries"], 1);
  ASSERT_GT(lines_of("run1/metrics.jsonl", "eval").size(), 4);
  double sum = 0;
  for (const json& point : result["evaluations"]) sum += point["metrics"]["loss"].get<double>();
  for (const char* target : {"run1", "run1/tensorboard"}) {
    EXPECT_EQ(check(target, "loss: {aggregate: mean, target: " + std::to_string(sum / 4 - 1e-5) +
                                ".." + std::to_string(sum / 4 + 1e-5) + "}"),
              0)
        << said;
  }
}

TEST_F(Reporting, ChecksApplyAfterwardAndChangeNothing) {
  ASSERT_EQ(run("out"), 0);
  const auto before = contents("out");
  EXPECT_EQ(check("out", "version: 1\nproject: p\nchecks: {accuracy: {target: '0.5 .. 1'}}"), 0)
      << said;
  EXPECT_EQ(check("out", "accuracy: {target: 2}"), 1);
  EXPECT_EQ(check("out", "auc: {target: 0}"), 1);
  EXPECT_THAT(said, AllOf(HasSubstr("not found"), HasSubstr("accuracy, loss")));
  EXPECT_EQ(check("out", "checks:"), 2);
  EXPECT_EQ(check("data", "accuracy: {target: 0}"), 2);
  EXPECT_EQ(contents("out"), before);

  const std::filesystem::path events =
      *std::filesystem::directory_iterator(path("out/tensorboard"));
  std::string bytes = read_text(events);
  folder.write(events, bytes.substr(0, bytes.size() - 7));
  EXPECT_EQ(check("out/tensorboard", "accuracy: {target: 0}"), 0) << said;
  bytes[bytes.size() / 2] ^= 1;
  folder.write(events, bytes);
  EXPECT_EQ(check("out/tensorboard", "accuracy: {target: 0}"), 2);
  EXPECT_THAT(said, HasSubstr("is damaged at byte"));
}

TEST_F(Reporting, UsersTextStaysText) {
  const std::string name =
      R"yaml(name="<script>alert('x')</script> | \"b\"\n# c ]]> \x01 $(id)")yaml";
  ASSERT_EQ(run("out", {name, "checks={'a|<script>': {target: 1.., if-not-found: success}}"}), 0)
      << said;
  ASSERT_EQ(run("other"), 0);
  ASSERT_EQ(troupe({"report", path("out"), path("other"), "--out", path("both.html")}), 0) << said;
  for (const char* file : {"out/report.html", "out/report.md", "out/junit.xml", "both.html"}) {
    EXPECT_THAT(read_text(path(file)), AllOf(Not(HasSubstr("<script")), Not(HasSubstr("\n# c")),
                                             Not(HasSubstr("\x01")), HasSubstr("&lt;script")));
  }
  EXPECT_THAT(read_text(path("out/report.md")), HasSubstr("| a\\|&lt;script&gt; | last |"));
  pugi::xml_document junit;
  ASSERT_TRUE(junit.load_file(path("out/junit.xml").c_str()));
  EXPECT_STREQ(junit.select_node("//testsuite/@name").attribute().value(),
               R"(<script>alert('x')</script> | "b"\n# c ]]> \x01 $(id))");
  for (const char* scheduler : {"slurm", "kubernetes"}) {
    ASSERT_EQ(troupe({"launch", scheduler, path("out/job.resolved.yaml")}), 0);
    EXPECT_THAT(said, AllOf(HasSubstr("script-alert-x-script-b-c"), Not(HasSubstr("\n# c"))));
  }
}

TEST_F(Reporting, NoSecretReachesAnyOutput) {
  folder.write(".git/HEAD", std::string(40, 'a') + "\n");
  folder.write(".git/refs/heads/.keep", "");
  folder.write(".git/objects/.keep", "");
  folder.write(".git/config",
               "[remote \"origin\"]\nurl = https://me:s3cr3t/x@git.example/p.git?t=s3cr3t\n");
  for (const std::string mode : {"threads", "processes"}) {
    ASSERT_EQ(
        run(mode,
            {"--mode", mode, "data_stores=[{type: mount_cos, connection: {\"password\": s3cr3t}}]",
             "data_stores.0.connection.password=s3cr3t", "framework.command=train -p s3cr3t",
             "description=from https://s3cr3t@example.org/x with token=s3cr3t"}),
        0)
        << said;
    EXPECT_THAT(said, Not(HasSubstr("s3cr3t")));
    for (const auto& [file, text] : contents(mode))
      EXPECT_THAT(text, Not(HasSubstr("s3cr3t"))) << file;
    EXPECT_EQ(metadata(mode, "coordinator")["git"],
              json({{"remote", "https://git.example/p.git"}, {"commit", std::string(40, 'a')}}));
  }
  EXPECT_EQ(run("mistyped",
                {"data_stores=[{connection: {}}]", "data_stores.0.connection.password=@s3cr3t"}),
            2);
  EXPECT_THAT(said, Not(HasSubstr("s3cr3t")));
}

TEST_F(Reporting, AKilledRunCanBeToldFromALiveOne) {
  Command job(arguments("out", {"--mode", "processes", "train.epochs=1000000", "eval.every=100"}));
  job.wait_for("accuracy");
  const auto heartbeat = [&] {
    return exists(path("out/nodes/worker-2/metadata.json"))
               ? metadata("out", "worker-2")["heartbeatAt"]
               : json();
  };
  for (int beats = 0; beats < 2; ++beats) {
    for (const json last = heartbeat(); heartbeat() == last;) job.wait_for("accuracy");
  }
  kill(job.pid(), SIGKILL);
  job.finish();
  json node = metadata("out", "worker-2");
  EXPECT_EQ(node["state"], "running");
  EXPECT_THAT(node["startedAt"], ::testing::MatchesRegex("20..-..-..T..:..:..\\.[0-9]{6}"));
  EXPECT_EQ(node["cpu_count_logical"], std::thread::hardware_concurrency());
  EXPECT_GT(lines_of("out/nodes/worker-2/usage.jsonl").back()["cpu_seconds"], 0);
  ASSERT_EQ(troupe({"report", path("out")}), 0) << said;
  EXPECT_THAT(said, HasSubstr("small: running"));

  node = metadata("out", "coordinator");
  node["heartbeatAt"] = "2020-01-01T00:00:00.000000";
  folder.write("out/nodes/coordinator/metadata.json", node.dump());
  ASSERT_EQ(troupe({"report", path("out")}), 0);
  EXPECT_THAT(said, HasSubstr("small: killed"));
  EXPECT_EQ(check("out", "accuracy: {target: 0}"), 3);
}

TEST_F(Reporting, AResumedRunWithdrawsItsEarlierReports) {
  ASSERT_EQ(run("out"), 0);
  Command longer(arguments("out", {"--resume", "train.epochs=1000000"}));
  longer.wait_for("accuracy");
  for (const char* page : {"report.md", "report.html", "junit.xml"})
    EXPECT_FALSE(exists(path("out") / page));
}

TEST_F(Reporting, DescribesGpusThroughNvml) {
#ifdef TROUPE_NVML_MOCK_FOLDER
  const char* usual = getenv("LD_LIBRARY_PATH");
  const std::string libraries = usual != nullptr ? usual : "";
  setenv("LD_LIBRARY_PATH", (TROUPE_NVML_MOCK_FOLDER ":" + libraries).c_str(), 1);
  EXPECT_EQ(run("out"), 0);
  setenv("LD_LIBRARY_PATH", libraries.c_str(), 1);
  const json node = metadata("out", "coordinator");
  EXPECT_EQ(node["cuda"], "13.2");
  EXPECT_EQ(node["gpu_count"], 2);
  EXPECT_EQ(node["gpu_devices"][1],
            json({{"name", "Mock"}, {"memory_total", 80ULL << 30U}, {"serial", ""}}));
  EXPECT_EQ(lines_of("out/nodes/coordinator/usage.jsonl").back()["gpus"][0],
            json({{"busy_percent", 75}, {"memory_bytes", 5ULL << 30U}}));
#else
  GTEST_SKIP() << "the mock needs nvml.h, which `./dev oracles` installs";
#endif
}

TEST_F(Reporting, LeavesTheUsersOwnReportAlone) {
  folder.write("out/report.md", "my notes");
  ASSERT_EQ(run("out"), 0);
  EXPECT_THAT(said, HasSubstr("report.md is not a report of Troupe's"));
  EXPECT_EQ(read_text(path("out/report.md")), "my notes");
}

TEST_F(Reporting, ComparesRunsAndReadsThoseOfFormat1) {
  ASSERT_EQ(run("a"), 0);
  ASSERT_EQ(run("b", {"train.optimizer.lr=0.002"}), 0);
  ASSERT_EQ(troupe({"report", path("a"), path("b"), "--out", path("both.html")}), 0);
  EXPECT_THAT(said, AllOf(HasSubstr("| train.optimizer.lr | 0.01 | 0.002 |"),
                          Not(HasSubstr("train.epochs"))));
  EXPECT_EQ(troupe({"report", TROUPE_SOURCE_DIR "/tests/apps/format-1", "--out", path("old.html")}),
            0);
  EXPECT_THAT(said, HasSubstr("| accuracy | "));
}

TEST_F(Reporting, TheResolvedJobRepeatsTheRun) {
  const json first =
      summary_of({"train.seed=5", "evaluation_metrics={type: tensorboard, in: $LOG_DIR/tb}"});
  job_file = path("run1/job.resolved.yaml");
  EXPECT_EQ(summary_of({})["model_digest"], first["model_digest"]);
  for (const char* events : {"run1/logs/tb", "run2/logs/tb"}) EXPECT_EQ(contents(events).size(), 1);
}

TEST_F(Reporting, RejectsABareTargetUnlessHigherIsKnownToBeBetter) {
  for (const std::string checks :
       {"loss: {target: 0.1}", "accuracy: {aggregate: stddev, target: 0}",
        "defaults: {target: 0.1}, 'custom:loss': {}"}) {
    EXPECT_EQ(run("rejected", {"checks={" + checks + "}"}), 2);
    EXPECT_THAT(said, HasSubstr("is ambiguous; write ..0"));
    EXPECT_EQ(troupe({"validate", job_file, "--set", "checks={" + checks + "}"}), 2);
  }
  ASSERT_EQ(run("out", {"checks={accuracy: {target: 0.1}, loss: {target: 0..}}"}), 0) << said;
  EXPECT_EQ(check("out", "loss: {target: 0}"), 2);
  EXPECT_EQ(check("out/tensorboard", "val/rmse: {target: 0}"), 2);
}

}  // namespace
}  // namespace troupe::testing
