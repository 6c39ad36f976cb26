#include <gmock/gmock.h>
#include <zlib.h>

#include <map>

#include "runtime/text/cells.h"
#include "runtime/text/ids.h"
#include "runtime/text/npy.h"
#include "runtime/text/numbers.h"
#include "runtime/text/secrets.h"
#include "runtime/text/table_reader.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

using ::testing::ElementsAre;
using Rows = std::vector<std::vector<std::string>>;
using Kind = TableFormat::Kind;
using namespace std::string_literals;

class Tables : public ::testing::Test {
 protected:
  Rows read(const std::filesystem::path& file, const TableFormat& format) {
    Intake intake({file}, {.on_note = [&](const std::string& note) { notes.push_back(note); }});
    Rows rows;
    read_table({file}, format, {"user", "item"}, intake,
               [&](const TableRow& row) { rows.emplace_back(row.cells.begin(), row.cells.end()); });
    return rows;
  }
  Rows rows_of(const std::string& text, const TableFormat& format = {}) {
    return read(folder.write("t.csv", text), format);
  }

  ScratchFolder folder;
  std::vector<std::string> notes;
  const Rows clean{{"1", "a"}, {"2", "b"}};
};

TEST_F(Tables, AreTheSameHoweverTheyWereSaved) {
  for (const char* text : {
           "user,item\n1,a\n2,b\n",
           "\xEF\xBB\xBFuser,item\r\n1,a\r\n2,b",
           "user,item\r1,a\r2,b\r",
           "\n\nitem,x,user\n\na,,1\n,,\nb,\"two\nlines\",2\n\n",
           " User ; ITEM \n 1 ; a\xC2\xA0\n2;b;\n",
           "\"user\"\t\"item\"\n\"1\"\t \"a\" \n2\tb\n",
           "user:token,item:token\n1,a\nuser:token,item:token\n2,b\n",
       }) {
    EXPECT_EQ(rows_of(text), clean) << text;
  }
  EXPECT_EQ(rows_of("user,item\nuser:1,item:5\n"), (Rows{{"user:1", "item:5"}}));
  EXPECT_THAT(notes, ElementsAre());
  EXPECT_EQ(rows_of("Sales, by day\n\nuser,item\n1,a\n2,b\n"), clean);
  EXPECT_THAT(notes, ElementsAre(::testing::HasSubstr("t.csv:3 is the header")));
}

TEST_F(Tables, NeedNoHeaderIfTheirColumnsAreNamed) {
  const TableFormat format{Kind::tsv, {"item", "rating", "user"}};
  for (const char* text :
       {"a\t5\t1\nb\t\t2\n", "a;5;1\nb;;2\n", "Ratings of May\na\t5\t1\nb\t\t2\n",
        "Title\nitem\trating\tuser\na\t5\t1\nb\t\t2\n"})
    EXPECT_EQ(rows_of(text, format), clean) << text;
  EXPECT_EQ(rows_of("a::5::1\nb::::2\n", {Kind::csv, format.columns, "::"}), clean);
  EXPECT_EQ(rows_of("1  a\n3\n\n\t2 \"b\" \n", {Kind::lists}), clean);
}

TEST_F(Tables, NameTheLineOfAMistake) {
  const auto expect_refusal = [&](const std::string& text, const TableFormat& format,
                                  const char* message) {
    EXPECT_THAT([&] { rows_of(text, format); }, Refuses(message)) << text;
  };
  expect_refusal("user,item\n1,a\n2\n", {}, "t.csv:3: the row has 1 cells, not 2");
  expect_refusal("user,item\n1,a\n2,b,c\n", {}, "t.csv:3: the row has 3 cells, not 2");
  expect_refusal("user,item\n1,\"a\n2,b\n", {}, "t.csv:2: a quote on this line is never closed");
  expect_refusal("user,product\n1,a\n", {}, "t.csv:1: `user,product` has no column `item`");
  expect_refusal("user,item,item\n1,a,b\n", {}, "t.csv:1: two columns are named `item`");
  expect_refusal("oops\n1\ta\n", {Kind::tsv, {"user", "item"}},
                 "t.csv:1: `oops` has 1 cells, not 2");
  expect_refusal("\xFF\xFEu\0s\0"s, {}, "not UTF-8");
  expect_refusal("user\titem\n1\t\"Heroes\n2\tSingle 12\"\n", {Kind::tsv},
                 "t.csv:2: a quote joins 2 lines");
  expect_refusal("uid,sku\n1,2\n2,3\n3,4\n", {Kind::csv, {"user", "item"}},
                 "t.csv:1: `uid sku` seems to be a header");
  expect_refusal("1\t2,3\n", {Kind::lists}, "must be separated by spaces");
  expect_refusal("a, b, c\n", {Kind::lists}, "must be separated by spaces");
  expect_refusal("1,2,3\n", {Kind::lists},
                 "t.csv:1: the ids in `1,2,3` must be separated by spaces");
  expect_refusal("user items\n1 2\n2 3\n3 4\n", {Kind::lists},
                 "t.csv:1: `user items` seems to be a header");
  expect_refusal("Exported lists\nu1 i2\nu2 i3\nu3 i4\n", {Kind::lists},
                 "t.csv:1: `Exported lists` seems to be a header");
  expect_refusal("u1 i2,i3\n", {Kind::lists}, "must be separated by spaces");
}

TEST_F(Tables, MayBeGzippedAndHaveLongLines) {
  const std::string id(600'000, 'x');
  const std::string text = "user,item\n1," + id + "\n2,b\n";
  const auto file = folder.path() / "t.gz";
  gzFile out = gzopen(file.c_str(), "wb");
  gzwrite(out, text.data(), text.size());
  gzclose(out);
  EXPECT_EQ(read(file, {}), (Rows{{"1", id}, {"2", "b"}}));
  std::filesystem::resize_file(file, file_size(file) - 20);
  EXPECT_THAT([&] { read(file, {}); }, Refuses("t.gz", "cut off"));
}

TEST_F(Tables, AreFoundByFolderAndGlob) {
  const Paths parts{folder.write("d/a.csv", ""), folder.write("d/day=2/b.csv", "")};
  folder.write("d/_SUCCESS", "");
  folder.write("d/.a.csv.crc", "");
  EXPECT_EQ(find_files({folder.path() / "d"}), parts);
  EXPECT_EQ(find_files({folder.path() / "d/*.csv", folder.path() / "d/*/*.csv"}), parts);
  EXPECT_THAT([&] { find_files({folder.path() / "d/*.tsv"}); }, Refuses("no file at", "*.tsv"));
  EXPECT_THAT([&] { find_files({folder.path() / "d", parts[0]}); },
              Refuses("a.csv is named twice"));
}

TEST_F(Tables, MayBeNpyInEitherOrder) {
  const auto npy = [&](const std::string& fields, const std::string& body) {
    const std::string header = "{" + fields + "}\n";
    return "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + body;
  };
  const TableFormat format{Kind::npy, {"user", "item"}};
  const Rows rows{{"1", "2"}, {"3", "-4"}, {"5", "6"}};
  EXPECT_EQ(
      rows_of(npy("'descr': '|i1', 'fortran_order': False, 'shape': (3, 2), ", "\1\2\3\xFC\5\6"),
              format),
      rows);
  EXPECT_EQ(
      rows_of(npy("'descr': '|i1', 'fortran_order': True, 'shape': (3, 2), ", "\1\3\5\2\xFC\6"),
              format),
      rows);
  EXPECT_THAT(
      [&] {
        rows_of(npy("'descr': '|i1', 'fortran_order': False, 'shape': (3, 2), ", "\1"), format);
      },
      Refuses("6 bytes, but fewer"));
  EXPECT_THAT(
      [&] { rows_of(npy("'descr': '|O', 'fortran_order': False, 'shape': (1, 2), ", ""), format); },
      Refuses("its type is `|O`"));

  NpyWriter out(folder.path() / "ids.npy", npy_type<uint64_t>(), 2);
  out.add<uint64_t>(std::array{~uint64_t{0}, (uint64_t{1} << 53U) + 1});
  out.finish();
  EXPECT_EQ(read(folder.path() / "ids.npy", format),
            (Rows{{"18446744073709551615", "9007199254740993"}}));
}

TEST(Cells, ComeBackAsTheyWereWrittenAndAreNoFormulas) {
  for (const std::string cell : {"plain", "a,b", "say \"hi\"", "\"quoted\"", "two\nlines", "=1+1",
                                 "@SUM(A1)", "-5", "@name"}) {
    std::string line;
    append_cell(line, cell, ',');
    EXPECT_THAT(line, ::testing::Not(::testing::ContainsRegex("^\"?(=|@SUM)")));
    EXPECT_THAT(Cells(",").of(line += ",next"), ElementsAre(cell, "next"));
  }
  EXPECT_THAT(Cells("\t").of("\"Cats\" (1998)\t2"), ElementsAre("\"Cats\" (1998)", "2"));
}

TEST(Numbers, AreReadAsPeopleWriteThem) {
  std::vector<float> numbers;
  parse_vector("[6.e-5, +1,.5 ,-2E3,1e-60]", numbers);
  EXPECT_THAT(numbers, ElementsAre(6e-5F, 1, 0.5F, -2000, 0));
  EXPECT_EQ(parse_number("-2,5", true), -2.5);
  EXPECT_EQ(parse_number("0,125", true), 0.125);
  EXPECT_THAT([] { parse_number("1,250", true); }, Refuses("decimals or thousands"));
  for (const char* text : {"1,nan", "inf", "1e39", "1,,2", "1,", "0x10", "1 2"})
    EXPECT_THROW(parse_vector(text, numbers), BadContent) << text;
  EXPECT_TRUE(parse_label("TRUE") && parse_label("1.0") && !parse_label("0"));
  EXPECT_THAT([] { parse_label("2"); }, Refuses("0 or 1"));
  for (const char* text : {"86400", "1970-01-02", "1970-01-02 00:00:00",
                           "1970-01-02T01:00:00+01:00", "1970-01-02T00:00:00.000Z"})
    EXPECT_EQ(parse_time(text), 86400) << text;
  EXPECT_EQ(parse_time("01/02/1970"), std::nullopt);
}

TEST(Ids, AreTheirOwnKeysOnlyAsPlainNumbers) {
  EXPECT_EQ(IdKey::of("18446744073709551615").key, ~uint64_t{0});
  for (const char* text : {"18446744073709551616", "007", "-1", "7.0"})
    EXPECT_NE(IdKey::of(text).check, 0) << text;
  const std::vector<IdOrder> ascending{{0, "-10"},         {0, "-9"},  {9, ""}, {10, ""},
                                       {~uint64_t{0}, ""}, {0, "007"}, {0, "a"}};
  EXPECT_TRUE(std::ranges::adjacent_find(ascending, std::greater_equal()) == ascending.end());
  EXPECT_TRUE(std::ranges::adjacent_find(ascending, std::greater_equal(), &IdOrder::digest) ==
              ascending.end());
}

TEST_F(Tables, ReadEveryGzipMemberAndRejectOtherTrailingData) {
  const auto compress = [&](const std::string& text) {
    gzFile out = gzopen((folder.path() / "member.gz").c_str(), "wb0");
    gzwrite(out, text.data(), text.size());
    gzclose(out);
    return read_text(folder.path() / "member.gz");
  };
  // The first member ends at each offset around the end of the reader's 64 KiB buffer.
  for (size_t length = 65'470; length < 65'530; ++length) {
    const std::string id(length, 'x');
    const std::string first = compress("user,item\n1," + id + "\n");
    EXPECT_EQ(rows_of(first + compress("") + compress("2,b\n") + std::string(700, '\0')),
              (Rows{{"1", id}, {"2", "b"}}));
    for (const std::string& trailer : {"2,b\n"s, "\x1f"s, "\0\0x"s})
      EXPECT_THAT([&] { rows_of(first + trailer); }, Refuses("trailing data after its gzip"));
  }
}

TEST(Secrets, AreHiddenInEachFormOfAssignment) {
  for (const auto& [text, expected] : std::map<std::string, std::string>{
           {"DB_PASSWORD=a1 passwd=b2", "DB_PASSWORD=*** passwd=***"},
           {"AWS_SECRET_ACCESS_KEY = a1\nclient.secret.v2:\tb2",
            "AWS_SECRET_ACCESS_KEY = ***\nclient.secret.v2:\t***"},
           {R"({"api_key": "a 1", "size": 3})", R"({"api_key": *** "size": 3})"},
           {"export --token a1 --size 3", "export --token *** --size 3"},
           {"Authorization: Bearer a1", "Authorization: Bearer ***"},
           {"X-Auth-Token: bearer a1, Authorization: Basic b2",
            "X-Auth-Token: bearer *** Authorization: Basic ***"},
           {"password:\n  a1 --password\tb2 secrets[0]=c3",
            "password:\n  *** --password\t*** secrets[0]=***"},
           {"bearer abc access_tokens=d4 curl -u me:e5 sort -u names",
            "bearer *** access_tokens=*** curl -u *** sort -u names"},
           {R"(password: "a\" b2" end)", "password: *** end"},
           {"framework: Keras, tokenizer: bpe, max_tokens=512, the bearer of news",
            "framework: Keras, tokenizer: bpe, max_tokens=512, the bearer of news"},
           {"password='a b", "password=***"},
           {"a secret plan, rate=3, password=", "a secret plan, rate=3, password="}})
    EXPECT_EQ(without_secrets(text), expected);
}

}  // namespace
}  // namespace troupe::testing
