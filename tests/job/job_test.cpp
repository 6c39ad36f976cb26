#include "runtime/job/job.h"

#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

const std::string kJob = R"(data: {dir: digits}
model:
  layers:
    - conv: {filters: 20, kernel: 5}
    - max_pool: 2
    - flatten
    - dense: 10
train:
  epochs: 3
  optimizer: {type: sgd, lr: 5e-3, momentum: 0.9}
checks:
  accuracy: {aggregate: median, target: 0.99..1.0}
)";

class JobFile : public ::testing::Test {
 protected:
  Job read(const std::string& text, const std::vector<std::string>& overrides = {}) const {
    return read_job(folder.write("jobs/job.yaml", text), overrides);
  }

  static std::string with(const std::string& old, const std::string& replacement) {
    std::string text = kJob;
    return text.replace(text.find(old), old.size(), replacement);
  }

  ScratchFolder folder;
};

TEST_F(JobFile, GivesItsSettings) {
  const Job job = read(kJob);
  EXPECT_EQ(job.name, "job");
  EXPECT_EQ(job.data.files.folder, folder.path() / "jobs/digits");
  EXPECT_EQ(job.model_text,
            "conv 20 5x5/1 valid, max_pool 2x2/2 valid, flatten, dense 10, cross_entropy");
  EXPECT_EQ(job.train.optimizer.rate, 0.005);
  EXPECT_EQ(std::get<Sgd>(job.train.optimizer.rule).momentum, 0.9F);
  EXPECT_EQ(job.checks.at(0).least, 0.99);
  EXPECT_EQ(job.checks.at(0).most, 1);
}

TEST_F(JobFile, TakesOverridesWithPathsFromTheCurrentFolder) {
  const Job job = read(kJob, {"data.dir=here", "model.layers.3.dense=7",
                              "train.optimizer={type: adamw}", "cluster.workers=5", "checks="});
  EXPECT_EQ(job.data.files.folder, std::filesystem::current_path() / "here");
  EXPECT_EQ(job.model.layers[3].text, "dense 7");
  EXPECT_EQ(std::get<Adam>(job.train.optimizer.rule).decoupled_decay, 0.01F);
  EXPECT_EQ(job.cluster.workers, 5);
  EXPECT_TRUE(job.checks.empty());
}

TEST_F(JobFile, ResolvesToAFileThatMeansTheSameAnywhere) {
  const Job job = read(
      kJob, {R"(name="a: 'b'\n# c")", "description='null'", "train.seed=18446744073709551615"});
  const Job again = read_job(folder.write("elsewhere.yaml", job.resolved_text), {});
  EXPECT_EQ(again.name, "a: 'b'\n# c");
  EXPECT_EQ(again.data.files.folder, job.data.files.folder);
  EXPECT_EQ(again.train.seed, UINT64_MAX);
  EXPECT_EQ(again.resolved_text, job.resolved_text);
}

TEST_F(JobFile, IsTheSameHoweverItWasSaved) {
  std::string windows = "\xef\xbb\xbf";
  std::string utf16 = "\xff\xfe";
  for (const char letter : kJob) {
    windows += letter == '\n' ? "\r\n" : std::string(1, letter);
    utf16 += {letter, '\0'};
  }
  for (const std::string& text :
       {windows, utf16, "---\n" + kJob + "...\n", kJob.substr(0, kJob.size() - 1)}) {
    EXPECT_EQ(read(text).resolved_text, read(kJob).resolved_text);
  }
  EXPECT_EQ(read(with("epochs: 3", "epochs: '3.0'")).train.epochs, 3);
  EXPECT_EQ(read(with("dense: 10", "dense: {units: 10}")).model_text, read(kJob).model_text);
}

TEST_F(JobFile, NamesTheLineAndCauseOfEachMistake) {
  const std::vector<std::array<std::string, 4>> mistakes{
      {"epochs", "epohcs", ":9:", "unknown key `epohcs`; did you mean `epochs`?"},
      {"train:", "training:", ":8:", "the choices are name, "},
      {"epochs: 3", "epochs: three", ":9:", "train.epochs must be a whole number from 1"},
      {"epochs: 3", "epochs: 2.5", ":9:", "not `2.5`"},
      {"epochs: 3", "epochs: [3]", ":9:", "not a list"},
      {"epochs: 3", "epochs:", ":9:", "train.epochs has no value"},
      {"epochs: 3", "epochs: 3\n  epochs: 4", ":10:", "given twice"},
      {"5e-3", "0,005", ":10:", "unknown key `005`"},
      {"5e-3", "nan", ":10:", "must be a number"},
      {"momentum: 0.9", "momentum: 1", ":10:", "must be below 1"},
      {"type: sgd", "type: adam", ":10:", "unknown key `momentum`"},
      {"flatten", "Flatten", ":6:", "did you mean `flatten`?"},
      {"flatten", "flatten: 3", ":6:", "takes no settings"},
      {"dense: 10", "dense", ":7:", "dense is missing"},
      {", kernel: 5", "", ":4:", "conv.kernel is missing"},
      {"max_pool: 2", "max_pool:\n      size: 2", ":5:", "must be one layer"},
      {"0.99..1.0", "1..0.99", ":12:", "lower bound above"},
      {"0.99..1.0", "99%", ":12:", "must be a number"},
      {"  epochs", "\tepochs", ":9:", "not valid YAML"},
      {"checks:", "---\nchecks:", ":12:", "second YAML document"},
      {"data: {dir: digits}", "data: &d {dir: *d}", ":1:", "past the limit"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { read(with(mistake[0], mistake[1])); },
                Refuses("job.yaml" + mistake[2], mistake[3]));
  }
  EXPECT_THAT([&] { read(""); }, Refuses("job.yaml:1", "a job file is a map"));
  EXPECT_THAT([&] { read_job(folder.path(), {}); }, Refuses("Is a directory"));
}

TEST_F(JobFile, NamesTheOverrideAtFault) {
  EXPECT_THAT([&] { read(kJob, {"train.epoch=1"}); },
              Refuses("--set train.epoch:", "did you mean"));
  EXPECT_THAT([&] { read(kJob, {"train.epochs"}); }, Refuses("KEY.PATH=VALUE"));
  EXPECT_EQ(read(kJob, {"train.optimizer=sgd", "train.optimizer.lr=2"}).train.optimizer.rate, 2);
  EXPECT_THAT([&] { read(kJob, {"train.epochs.x=1"}); }, Refuses("single value"));
  EXPECT_THAT([&] { read(kJob, {"model.layers.4=relu"}); }, Refuses("list of 4"));
  EXPECT_THAT([&] { read(kJob, {"simulate.faults=[{type: crash, at: 1, node: shard 1}]"}); },
              Refuses("node of this cluster"));
}

TEST(Examples, AreAllValid) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(TROUPE_SOURCE_DIR "/examples")) {
    if (file.path().extension() != ".yaml") continue;
    EXPECT_NO_THROW(read_job(file, {})) << file;
    ++count;
  }
  EXPECT_GE(count, 3);
}

TEST_F(JobFile, BoundsTheTextThatAliasesExpandTo) {
  std::string values = "description: &text " + std::string(200'000, 'x') + "\nname:\n";
  std::string keys = values;
  for (int alias = 0; alias < 50; ++alias) {
    values += "- *text\n";
    keys += "- {*text : 1}\n";
  }
  for (const std::string& text : {values, keys})
    EXPECT_THAT([&] { read(kJob + text); }, Refuses("8 MiB", "aliases"));
}

}  // namespace
}  // namespace troupe::testing
