// A file as other programs save it gives the same model as a clean one, or a clear error.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using ::testing::HasSubstr;

class DataFiles : public SmallJob {
 protected:
  using FormatRow = std::function<std::string(int row)>;

  DataFiles() {
    job_file = folder.write("job.yaml",
                            "data: {format: csv, train: log.csv, test: {last: 1}, cache: cache}\n"
                            "train: {batch_size: 16, consistency: sync, device: cpu}\n"
                            "cluster: {workers: 1, threads: 1}");
  }

  /// 60 rows of a user and an item, followed by `columns`.
  void write_log(const std::string& columns, const FormatRow& format_cells) {
    std::string text = "user,item," + columns + "\n";
    for (int row = 0; row < 60; ++row)
      text += fmt::format("u{},i{},{}\n", row % 6, row % 11, format_cells(row));
    folder.write("log.csv", text);
  }

  nlohmann::json train_digest(const Words& options) { return summary_of(options)["model_digest"]; }

  void expect_refusal(const Words& options, const std::string& message) {
    EXPECT_EQ(run("refused", options), 2) << said;
    EXPECT_THAT(said, HasSubstr(message));
  }

  const Words click{"model={click: {features: [user, item], numbers: x}}",
                    "data.test={fraction: 0.3}"};
  const std::string towers = "model={two_tower: {width: 4}}";
};

TEST_F(DataFiles, MayMarkMissingNumbersAndWriteLabelsInAnyUsualWay) {
  const auto train_with = [&](const char* missing, const char* negative, const char* positive) {
    write_log("x,label", [&](int row) {
      return fmt::format("{},{}", row % 5 == 0 ? missing : "2.5",
                         row % 2 == 0 ? negative : positive);
    });
    return train_digest(click);
  };
  const nlohmann::json expected = train_with("", "0", "1");
  EXPECT_EQ(train_with("N/A", "-1", "+1"), expected);
  EXPECT_EQ(train_with("null", "-1.0", "1.0"), expected);
  EXPECT_EQ(train_with("<NA>", "f", "t"), expected);
  EXPECT_EQ(train_with("NaN", "No", "Yes"), expected);
  write_log("x,label", [](int row) { return fmt::format("1,{}", row % 3 - 1); });
  expect_refusal(click, "both -1 and 0");
}

TEST_F(DataFiles, MayEscapeQuotesWithBackslashes) {
  const auto train_with = [&](const Words& cells) {
    write_log("tag,x,label",
              [&](int row) { return fmt::format("{},1,{}", cells[row % cells.size()], row % 2); });
    return train_digest({click[0], click[1], "model.click.features=[user, tag]"});
  };
  EXPECT_EQ(train_with({R"("12\"")", R"("a \", b")", R"("\"x\\y\"")", "\"\\\"two\\\"\nlines\""}),
            train_with({R"("12""")", R"("a "", b")", R"("""x\y""")", "\"\"\"two\"\"\nlines\""}));
}

TEST_F(DataFiles, MayHaveTimesInAnyUnit) {
  constexpr int64_t kStartSeconds = 1'706'659'200;  // 2024-01-31
  const auto count_training_rows = [&](const FormatRow& format_time, const std::string& since) {
    write_log("time", format_time);
    return summary_of({towers, "data.time=time", "data.test={since: " + since + "}"})["samples"];
  };
  for (const int64_t unit : {1, 1'000, 1'000'000, 1'000'000'000}) {
    const auto format_time = [&](int row) {
      return fmt::to_string((kStartSeconds + row * 60) * unit);
    };
    EXPECT_EQ(count_training_rows(format_time, "2024-01-31 00:45"), 45) << unit;
  }
  EXPECT_EQ(count_training_rows([](int row) { return fmt::format("2024/1/31 0:{:02}", row); },
                                "2024/01/31 00:45"),
            45);
  EXPECT_EQ(count_training_rows(
                [](int row) { return fmt::to_string(kStartSeconds * 1'000'000'000 + row); },
                "1706659200000000045"),
            45);
  EXPECT_EQ(count_training_rows([](int row) { return fmt::format("1706659200.{:09}", row); },
                                "2024-01-31T00:00:00.0000000445Z"),
            44);

  const Words since{towers, "data.time=time", "data.test={since: 2024-01-31}"};
  write_log("time", [](int row) { return fmt::to_string(20'240'101 + row % 28); });
  expect_refusal(since, "runs from 20240101 to 20240128");
  write_log("time",
            [](int row) { return fmt::to_string(kStartSeconds * (row % 2 == 0 ? 1 : 1000)); });
  expect_refusal(since, "mixes units");
}

TEST_F(DataFiles, MayNameTheIdColumnOfAnItemFileDifferently) {
  write_log("x", [](int) { return "1"; });
  const auto write_items = [&](const std::string& header, const std::string& prefix = "i") {
    std::string text = header + "\n";
    for (int item = 0; item < 11; ++item)
      text += fmt::format("A,g{},{}{}\n", item % 3, prefix, item);
    folder.write("items.csv", text);
  };
  const Words options{"model={two_tower: {width: 4, item: {features: genre}}}",
                      "data.items=" + path("items.csv").string()};
  write_items("title,genre,item");
  const nlohmann::json expected = train_digest(options);
  write_items("title,genre,itemId");
  EXPECT_EQ(train_digest(options), expected);
  write_items("title,genre,supplier_id");
  expect_refusal(options, "has no column `item`");
  folder.write("items.csv", ",genre\ni0,g0\n");
  expect_refusal(options, "has no column `item`");
  folder.write("items.csv", "year,genre\ni0,g0\n");
  expect_refusal(options, "matches only");
  write_items("title,genre,sku");
  expect_refusal(options, "has no column `item`");
  EXPECT_EQ(train_digest(
                {options[0], fmt::format("data.items={{files: {}, columns: [title, genre, item]}}",
                                         path("items.csv").string())}),
            expected);
  write_items("title,genre,item", "other");
  expect_refusal(options, "no id of data.items is in data.train");
  for (const char* text : {"", "genre,item\n"}) {
    folder.write("items.csv", text);
    expect_refusal(options, "data.items has no rows");
  }
}

}  // namespace
}  // namespace troupe::testing
