#include <sys/resource.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

/// The job never ends by itself, so no test can come too late for it.
class Signals : public SmallJob {
 protected:
  Words endless(const std::string& mode, const std::string& out = "out") const {
    return arguments(out, {"--mode", mode, "train.epochs=1000000", "eval.every=3",
                           "checkpoint.every_seconds=0.3"});
  }

  pid_t pid_of(const std::string& role) const {
    for (const json& node : json::parse(read_text(path("out/nodes.json")))) {
      if (node["role"] == role && node["index"] == 0) return node["pid"];
    }
    throw std::runtime_error("nodes.json has no " + role);
  }

  void expect_undisturbed_model(const std::string& out = "out") {
    const json stopped = summary(out);
    EXPECT_EQ(stopped["state"], "interrupted");
    const int samples = stopped["samples"];
    const int batches = samples / 250 * 16 + samples % 250 / 16;
    const json undisturbed = summary_of(
        {"train.epochs=1000000", "eval.every=end", "train.max_batches=" + std::to_string(batches)});
    EXPECT_EQ(stopped["model_digest"], undisturbed["model_digest"]);
  }
};

TEST_F(Signals, CtrlCSigtermAndAHangUpSaveAndLeaveNoProcess) {
  for (const std::string mode : {"threads", "processes", "simulate"}) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      const std::string out = mode + std::to_string(signal);
      Command job(endless(mode, out));
      job.wait_for("epoch 3:");
      // A terminal signals the whole group.
      kill(signal == SIGTERM ? job.pid() : -job.pid(), signal);
      EXPECT_EQ(job.finish(), 128 + signal) << job.output();
      EXPECT_EQ(kill(-job.pid(), 0), -1);
      expect_undisturbed_model(out);
    }
  }
}

TEST_F(Signals, ChildrenDieWithTheirParent) {
  Command job(endless("processes"));
  job.wait_for("epoch 3:");
  EXPECT_EQ(json::parse(read_text(path("out/nodes.json"))).size(), 6);
  kill(job.pid(), SIGKILL);
  // The output ends only when every child has closed it.
  EXPECT_EQ(job.finish(), -SIGKILL);
}

TEST_F(Signals, EveryRoleMayBeKilledOrSuspended) {
  Command job(endless("processes"));
  job.wait_for("accuracy");
  for (const int signal : {SIGKILL, SIGSTOP}) {
    for (const std::string role : {"worker", "shard", "coordinator"}) {
      kill(pid_of(role), signal);
      job.wait_for("starting it again");
      if (role != "worker") job.wait_for(role == "shard" ? "going back" : "computing on");
      job.wait_for("accuracy");
    }
  }
  kill(job.pid(), SIGTERM);
  EXPECT_EQ(job.finish(), 128 + SIGTERM) << job.output();
  EXPECT_GE(summary("out")["recoveries"], 4);
  expect_undisturbed_model();
}

TEST_F(Signals, AChildRefusesDataThatHasChanged) {
  for (const std::string role : {"worker", "coordinator"}) {
    std::filesystem::remove_all(path("out"));
    Command job(endless("processes"));
    job.wait_for("accuracy");
    std::string labels = read_text(path("data/train-labels-idx1-ubyte"));
    labels.back() ^= 1;
    folder.write("data/train-labels-idx1-ubyte", labels);
    kill(pid_of(role), SIGKILL);
    EXPECT_EQ(job.finish(), 2);
    EXPECT_THAT(job.output(), HasSubstr("has changed since the job started"));
    EXPECT_EQ(summary("out")["state"], "failed");
  }
}

TEST_F(Signals, ARoleThatKeepsDyingEndsTheJobWithTheCause) {
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  Command job(arguments(
      "out", {"--mode", "processes", "train.epochs=1000000", "checkpoint.every_seconds=end"}));
  job.wait_for("accuracy");
  for (int crash = 1; crash <= 3; ++crash) {
    kill(pid_of("shard"), SIGABRT);
    if (crash == 3) break;
    job.wait_for("going back");
    job.wait_for("accuracy");
  }
  EXPECT_EQ(job.finish(), 3);
  EXPECT_THAT(summary("out")["error"].get<std::string>(),
              HasSubstr("shard 0 keeps dying; the last time, it was ended by signal 6"));
}

TEST_F(Signals, AWorkerThatCannotRestartEndsTheJobWithItsWorkSaved) {
  Command job(arguments(
      "out", {"--mode", "processes", "train.epochs=1000000", "checkpoint.every_seconds=end"}));
  job.wait_for("accuracy");
  const std::string labels = read_text(path("data/train-labels-idx1-ubyte"));
  folder.write("data/train-labels-idx1-ubyte", labels + "x");
  kill(pid_of("worker"), SIGKILL);
  EXPECT_EQ(job.finish(), 2) << job.output();
  EXPECT_EQ(summary("out")["state"], "failed");
  EXPECT_GE(summary("out")["samples"], 250);
}

}  // namespace
}  // namespace troupe::testing
