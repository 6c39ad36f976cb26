#include <absl/strings/escaping.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "runtime/cluster/fallback_store.h"
#include "runtime/cluster/guest.h"
#include "runtime/cluster/launch_files.h"
#include "runtime/cluster/launcher.h"
#include "runtime/store/memory_store.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

/// As "worker 1 of 2+1 via host:port".
std::string place(const std::map<std::string, std::string>& variables) {
  const auto placement = find_placement({}, [&](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
  if (!placement) return "none";
  std::string text;
  for (const NodeName name : placement->nodes) text += name.text() + " ";
  return text + fmt::format("of {}+{} via {}", placement->workers, placement->shards,
                            placement->coordinator ? placement->coordinator->text() : "?");
}

TEST(Launchers, GiveEachProcessItsRole) {
  EXPECT_EQ(place({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}}), "none");
  EXPECT_EQ(place({{"SLURM_PROCID", "4"},
                   {"SLURM_STEP_NUM_TASKS", "5"},
                   {"SLURM_STEP_NODELIST", "r-[2-3]n[01-04,7],m5"}}),
            "worker 2 of 3+1 via r-2n01:20000");
  EXPECT_EQ(place({{"OMPI_COMM_WORLD_RANK", "1"},
                   {"OMPI_COMM_WORLD_SIZE", "3"},
                   {"SLURM_STEP_NUM_TASKS", "2"}}),
            "shard 0 of 1+1 via ?");
  EXPECT_EQ(place({{"PMI_RANK", "0"}, {"PMI_SIZE", "3"}}), "coordinator of 1+1 via ?");
  EXPECT_EQ(place({{"JOB_COMPLETION_INDEX", "3"}, {"HOSTNAME", "my-job-3"}}),
            "worker 1 of 2+1 via my-job-0.my-job:29500");
  EXPECT_THAT([] { place({{"PMI_RANK", "0"}, {"PMI_SIZE", "2"}}); },
              Refuses("mpirun started 2 processes"));
}

TEST(Launchers, IncludeTfConfigInAllItsForms) {
  const auto config = [](const std::string& lists, const std::string& task) {
    return "{" + lists + R"(, "task": {)" + task + "}}";
  };
  const std::string full =
      R"("cluster": {"master": ["m:1"], "ps": ["p:2", "[::1]:3"], "worker": ["w:4"]})";
  const std::string second_server = config(full, R"("type": "ps", "index": "1")");
  for (const std::string& text : {second_server, absl::WebSafeBase64Escape(second_server)})
    EXPECT_EQ(place({{"TF_CONFIG", text}}), "shard 1 of 1+2 via m:1");
  EXPECT_EQ(place({{"TF_CONFIG", config(full, R"("type": "evaluator", "index": 0)")}}),
            "of 1+2 via ?");
  EXPECT_EQ(place({{"TF_CONFIG", config(R"("cluster": {"worker": ["a:1", "b:2"]})",
                                        R"("type": "worker", "index": 0)")}}),
            "coordinator shard 0 worker 0 of 2+1 via a:1");
  EXPECT_EQ(
      place({{"TF_CONFIG", config(R"("sparseCluster": {"worker": {"5": "f:1"}, "ps": ["p:2"]})",
                                  R"("type": "worker", "index": 5)")}}),
      "worker 5 of 2+1 via ?");
  EXPECT_THAT([&] { place({{"TF_CONFIG", config(full, R"("type": "ps", "index": 2)")}}); },
              Refuses("TF_CONFIG is malformed"));
}

TEST(HostPort, IsReadInEachForm) {
  for (const char* text : {"host-1.example:5", "[::1]:5", "10.0.0.1:65535", "*:0"})
    EXPECT_EQ(HostPort::parse(text, "").text(), text);
  EXPECT_EQ(HostPort::parse("fd00::2", "").text(), "[fd00::2]:0");
  for (const char* text : {"a:65536", "a:b", "a b:1", "a;b:1"})
    EXPECT_THAT([&] { HostPort::parse(text, "--bind"); }, Refuses("--bind must be"));
}

struct StoppedClock final : Clock {
  Time now() const override { return time; }
  Time time{};
};

TEST(Reception, GivesAShardsIndexToAnotherOnlyOnceItIsSilent) {
  const Job job{.cluster = {.shards = 2}};
  StoppedClock clock;
  Reception reception(job, clock);
  const auto seat = [&](int life, int index) -> int {
    const json call{{"protocol", kProtocol},
                    {"terms", hash_of_terms(job)},
                    {"life", life},
                    {"is_shard", true},
                    {"index", index},
                    {"host", ""},
                    {"cores", ""}};
    return json::parse(reception.answer(call.dump()))["index"];
  };
  EXPECT_EQ(seat(1, 1), 1);
  EXPECT_EQ(seat(2, -1), 0);
  EXPECT_EQ(seat(3, 1), -1);
  clock.time += std::chrono::seconds(3);
  EXPECT_EQ(seat(2, 0), 0);
  EXPECT_EQ(seat(3, -1), 1);
  EXPECT_EQ(seat(1, 1), -1);
  EXPECT_EQ(reception.answer("[[["), "{}");
  EXPECT_THAT([] { read_answer(R"({"protocol": 0})", {}); }, Refuses("speaks protocol 0"));
}

TEST(LaunchFiles, KeepUsersTextAsTextAndLeavePasswordsOut) {
  const ScratchFolder folder;
  const Job job = read_job(folder.write("job.yaml", R"(
name: "9 <b>\"it's\"\n#SBATCH --x"
cpus: 1.5
gpus: 1
memory: 1.5GB
data_stores:
  - {type: mount_cos, training_data: {container: in}, training_results: {container: out},
     connection: {auth_url: "http://127.0.0.1:1", user_name: me, password: hunter2}}
data: {train_labels: $DATA_DIR/labels}
model: {layers: [flatten, dense: 2]}
)"),
                           {});
  EXPECT_EQ(job.stores.at(0).access.secret, "hunter2");
  EXPECT_EQ(job.data.files.folder, "s3://in");
  EXPECT_EQ(job.data.files.train.labels, "s3://in/labels");
  EXPECT_THAT(job.resolved_text, Not(HasSubstr("hunter2")));

  const std::string script =
      sbatch_script(job, {{"troupe", "it's $HOME"}, "key", "runs/a b", true});
  const std::string requests =
      "--job-name=job-9-b-it-s-sbatch-x\n#SBATCH --ntasks=2\n#SBATCH --cpus-per-task=2\n#SBATCH "
      "--no-kill\n";
  EXPECT_THAT(script,
              HasSubstr(requests + "#SBATCH --mem-per-cpu=716M\n#SBATCH hetjob\n#SBATCH " +
                        requests + "#SBATCH --gpus-per-task=1\n#SBATCH --mem-per-cpu=716M\n"));
  EXPECT_THAT(script, HasSubstr(R"('troupe' 'it'\''s $HOME' --out 'runs/a b'-"$SLURM_JOB_ID")"));

  const KubernetesOptions options{"a: b", "s3://out/$(X)", "claim", true};
  const std::string text = kubernetes_manifests(job, options);
  EXPECT_EQ(kubernetes_manifests(job, options), text);
  EXPECT_THAT(text, Not(HasSubstr("kind: Secret")));
  const std::vector<YAML::Node> manifests = YAML::LoadAll(text);
  ASSERT_EQ(manifests.size(), 4);
  EXPECT_EQ(manifests[0]["data"]["job.yaml"].Scalar(), job.resolved_text);
  const YAML::Node server = manifests[2]["spec"]["template"]["spec"]["containers"][0];
  EXPECT_EQ(server["image"].Scalar(), "a: b");
  EXPECT_EQ(server["args"][5].Scalar(), "s3://out/$$(X)-$(JOB_UID)");
  EXPECT_EQ(server["resources"]["limits"]["cpu"].Scalar(), "1500m");
  EXPECT_FALSE(server["resources"]["limits"]["nvidia.com/gpu"]);
  const YAML::Node worker = manifests[3]["spec"]["template"]["spec"]["containers"][0];
  EXPECT_EQ(worker["args"][5].Scalar(), "worker");
  EXPECT_EQ(worker["resources"]["limits"]["nvidia.com/gpu"].Scalar(), "1");
}

/// Fails all calls from the `failing_call`-th on, for `failure_count` calls.
class FlakyStore final : public Store {
 public:
  std::vector<std::string> list() const override { return get_store().list(); }
  size_t size(const std::string& name) const override { return files->size(name); }
  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    files->read(name, offset, bytes);
  }
  void write(const std::string& name, std::span<const Buffer> parts) override {
    get_store().write(name, parts);
  }
  void sync(const std::string& /*name*/) override {}
  void publish(const std::string& name, const Buffer& content) override {
    get_store().publish(name, content);
  }
  bool claim(const std::string& name) override { return files->claim(name); }
  void remove(const std::string& name) override { get_store().remove(name); }

  std::shared_ptr<Store> files = make_memory_store();
  int failing_call = 0;
  int failure_count = 0;

 private:
  Store& get_store() const {
    ++call_count_;
    if (call_count_ >= failing_call && call_count_ < failing_call + failure_count)
      throw StoreUnavailable("outage");
    return *files;
  }

  mutable int call_count_ = 0;
};

TEST(FallbackStore, LosesNoCheckpointWhicheverCallsFail) {
  for (const auto [failing_call, failure_count] :
       std::views::cartesian_product(std::views::iota(2, 40), std::array{1, 2, 1000})) {
    SCOPED_TRACE(fmt::format("{} calls from call {} on", failure_count, failing_call));
    const ScratchFolder folder;
    const auto remote = std::make_shared<FlakyStore>();
    remote->failing_call = failing_call;
    remote->failure_count = failure_count;
    const auto store = add_local_fallback(remote, folder.path(), [](const std::string&) {});
    const uint32_t generation = claim_generation(*store, 0);
    bool has_uploaded = false;
    for (uint32_t cut = 0; cut < 4; ++cut) {
      Checkpoint checkpoint{checkpoint_name(generation, cut)};
      const std::string file = shard_file_name(checkpoint.name, 0);
      checkpoint.manifest.files.push_back({file});
      store->write(file, std::array{Buffer::holding(file)});
      commit_checkpoint(*store, generation, checkpoint, 1);
      EXPECT_EQ(list_checkpoints(*store).at(0), checkpoint.name);
      EXPECT_EQ(store->size(file), file.size());
      const std::vector<std::string> uploaded = list_checkpoints(*remote->files);
      for (const std::string& name : uploaded)
        EXPECT_TRUE(has_all_files(*remote->files, open_checkpoint(*remote->files, name).manifest));
      EXPECT_FALSE(has_uploaded && uploaded.empty());
      has_uploaded = !uploaded.empty();
    }
  }
}

TEST(Reception, NumbersTheGpuWorkersOfEachHost) {
  const Job job{.cluster = {.workers = 1}};
  const StoppedClock clock;
  Reception reception(job, clock);
  reception.open({});
  const auto get_gpu_index = [&](int index, const char* host,
                                 const std::vector<bool>& uses_gpu) -> int {
    const json call{{"protocol", kProtocol}, {"terms", hash_of_terms(job)},
                    {"life", index},         {"is_shard", false},
                    {"index", index},        {"host", host},
                    {"cores", ""},           {"needs_opening", true},
                    {"uses_gpu", uses_gpu}};
    return json::parse(reception.answer(call.dump()))["opening"]["gpu_index"];
  };
  EXPECT_EQ(get_gpu_index(0, "a", {true}), 0);
  EXPECT_EQ(get_gpu_index(1, "b", {true, false}), -1);
  EXPECT_EQ(get_gpu_index(2, "a", {true}), 1);
  EXPECT_EQ(get_gpu_index(4, "b", {true, false}), 0);
  EXPECT_EQ(get_gpu_index(2, "a", {true}), 1);
}

}  // namespace
}  // namespace troupe::testing
