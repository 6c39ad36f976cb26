// Whole jobs on a GPU, with the CPU backend as the oracle.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>

#include "runtime/core/error.h"
#include "runtime/devices/cuda_module.h"
#include "runtime/text/npy.h"
#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;

class CudaJob : public SmallJob {
 protected:
  /// The program is found beside this one, since both also run from a bundle.
  CudaJob() {
    program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("users_program");
  }

  void SetUp() override {
    try {
      CudaModule::load();
    } catch (const InputError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  /// Plain SGD, since Adam amplifies the rounding errors of gradients that are near zero.
  json train_on_device(const std::string& device, const Words& options) {
    Words words{"train.device=" + device, "train.precision=fp32", "train.consistency=sync",
                "train.optimizer={type: sgd, lr: 0.1}", "train.epochs=2"};
    words.append_range(options);
    const json metrics = summary_of(words)["metrics"];
    EXPECT_EQ(said.contains("computing on cuda"), device != "cpu") << said;
    return metrics;
  }

  void expect_cpu_metrics(const Words& options, const std::string& device = "cuda") {
    SCOPED_TRACE(::testing::PrintToString(options));
    const json expected = train_on_device("cpu", options);
    const json actual = train_on_device(device, options);
    ASSERT_FALSE(expected.empty());
    for (const auto& [name, value] : expected.items())
      EXPECT_NEAR(actual.at(name), value, 1e-3) << name;
  }

  /// A user's items lie in one of 10 groups of 20.
  void write_recommender_job() {
    std::string log = "user,item,tags,price,clicked\n";
    for (int row = 0; row < 3000; ++row) {
      const int user = row % 200;
      const auto offset = random() % 20;
      log += fmt::format("{},{},t{}|x{},{},{}\n", user, user % 10 * 20 + offset, user % 10,
                         offset % 3, offset, offset % 3 == 0 ? 1 : 0);
    }
    folder.write("log.csv", log);
    job_file = folder.write("job.yaml",
                            "data: {format: csv, train: log.csv, test: {fraction: 0.2}, "
                            "cache: cache}\ntrain: {batch_size: 128}");
  }

  std::mt19937 random{1};
};

TEST_F(CudaJob, AClassifierMatchesTheCpuInEachMode) {
  expect_cpu_metrics({});
  expect_cpu_metrics({"--mode", "processes", "cluster.workers=2", "train.push_every=2"});
  expect_cpu_metrics({"train.clip_norm=0.5"}, "[cuda, cpu]");
}

TEST_F(CudaJob, EveryOpOfTheApiMatchesTheCpu) { expect_cpu_metrics({"model=every_op"}); }

TEST_F(CudaJob, LearnsAtEachReducedPrecision) {
  for (const std::string precision : {"tf32", "bf16"}) {
    EXPECT_GT(
        train_on_device("cuda", {"train.precision=" + precision, "train.epochs=8"})["accuracy"],
        0.9);
    EXPECT_THAT(said, ::testing::HasSubstr(") in " + precision));
  }
}

TEST_F(CudaJob, RecommendersMatchTheCpu) {
  write_recommender_job();
  expect_cpu_metrics({"model={two_tower: {width: 16, user: {history: 5}}}"});
  expect_cpu_metrics(
      {"model={two_tower: {width: 8, loss: sampled, item: {features: {column: tags, split: '|'}, "
       "numbers: price, layers: [dense: 8]}}}"});
  expect_cpu_metrics(
      {"model={click: {label: clicked, features: [user, item], numbers: price, "
       "layers: [dense: 16, relu]}}"});
}

TEST_F(CudaJob, AnOnnxModelTrainsAndPredictsAsOnTheCpu) {
  train_on_device("cpu", {"model=every_op"});
  ASSERT_EQ(troupe({"export", path("run1"), "--onnx", path("net.onnx")}), 0) << said;
  expect_cpu_metrics({"model={onnx: " + path("net.onnx").string() + "}"});

  std::vector<float> images(50 * 8 * 8);
  for (float& pixel : images) pixel = std::uniform_real_distribution<float>()(random);
  write_npy(path("images.npy"), npy_type<float>(), {50, 8, 8, 1}, std::as_bytes(std::span(images)));
  const auto predict_on_device = [&](const std::string& device) {
    EXPECT_EQ(troupe({"predict", path("net.onnx"), "--input", path("images.npy"), "--device",
                      device, "--out", path(device)}),
              0)
        << said;
    return NpyArray(path(device) / "output_0.npy").doubles();
  };
  EXPECT_THAT(predict_on_device("cuda"),
              ::testing::Pointwise(::testing::DoubleNear(1e-5), predict_on_device("cpu")));
}

TEST_F(CudaJob, HitRateGivesTheSameListsAsTheCpu) {
  const auto make_vector = [&] {
    std::vector<float> vector(24);
    for (float& value : vector) value = std::normal_distribution<float>()(random);
    return fmt::to_string(fmt::join(vector, ","));
  };
  std::string items;
  std::string truth;
  for (int item = 0; item < 20'000; ++item) items += fmt::format("{}\t{}\n", item, make_vector());
  for (int query = 0; query < 700; ++query)
    truth += fmt::format("q{0}\t{0}\t{1}\t1\n", query, make_vector());
  folder.write("items.tsv", items);
  folder.write("truth.tsv", truth);
  for (const std::string metric : {"ip", "l2", "cosine"}) {
    const auto search_on_device = [&](const std::string& device) {
      EXPECT_EQ(
          troupe({"hit-rate", "--items", path("items.tsv"), "--truth", path("truth.tsv"), "--top-k",
                  "30", "--metric", metric, "--device", device, "--out", path(metric + device)}),
          0)
          << said;
      return read_text(path(metric + device) / "details.tsv");
    };
    const std::string expected = search_on_device("cpu");
    EXPECT_EQ(std::ranges::count(expected, '\n'), 700);
    EXPECT_TRUE(search_on_device("cuda") == expected) << metric;
  }
}

}  // namespace
}  // namespace troupe::testing
