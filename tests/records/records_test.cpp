#include <gmock/gmock.h>

#include <numeric>

#include "runtime/records/prepare.h"
#include "runtime/records/sample_order.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

using ::testing::ElementsAre;
using Kind = Column::Kind;

class Preparing : public ::testing::Test {
 protected:
  Preparing() {
    const Column user{"user", Kind::key, kUser};
    const Column item{"item", Kind::key, kItem};
    const Column tags{"tags", Kind::bag, 2, "|"};
    recipe.vocabularies = {"user", "item", "tags"};
    recipe.schema = {user, item, tags, {"when", Kind::time}};
    recipe.profiles = {Schema{user}, Schema{item, tags}};
    recipe.files.cache = folder.path() / "cache";
    recipe.files.test = {Holdout::Kind::last, {}, 1, "user"};
    write("ann,x,a|b,3\nann,007,,1\nbob,x,c,5\nann,18446744073709551615,b,2\ncy,z,,9\nbob,-4,,4\n");
  }

  void write(const std::string& rows) {
    recipe.files.train = {folder.write("log.csv", "user,item,tags,when\n" + rows)};
  }

  PreparedData prepare(const std::filesystem::path& inherited = {}) {
    return {recipe, inherited, {.on_progress = [&](double) { ++reads; }}};
  }

  static std::vector<std::string> pairs(const PreparedData& data, SplitName split) {
    std::vector<std::string> texts;
    const std::vector<Vocabulary>& ids = data.catalogue.vocabularies;
    data.catalogue.items_of_users[split].list([&](IdIndex user, IdIndex item) {
      texts.push_back(ids[kUser].written(user) + " " + ids[kItem].written(item));
    });
    return texts;
  }

  static std::vector<std::string> written(std::span<const IdIndex> ids,
                                          const Vocabulary& vocabulary) {
    std::vector<std::string> texts;
    for (const IdIndex id : ids) texts.push_back(vocabulary.written(id));
    return texts;
  }

  ScratchFolder folder;
  Recipe recipe;
  int reads = 0;
};

TEST_F(Preparing, HoldsOutEachUsersLastItemAndKeepsIdsAsWritten) {
  const PreparedData data = prepare();
  EXPECT_THAT(pairs(data, kTest), ElementsAre("ann x", "bob x"));
  EXPECT_THAT(pairs(data, kTrain),
              ElementsAre("ann 007", "ann 18446744073709551615", "bob -4", "cy z"));
  const Catalogue& catalogue = data.catalogue;
  EXPECT_THAT(written(catalogue.candidates.items(), catalogue.vocabularies[kItem]),
              ElementsAre("-4", "18446744073709551615", "007", "z"));
  const IdIndex item = catalogue.vocabularies[kItem].find("x").value();
  EXPECT_THAT(written(catalogue.profiles[kItem].ids(item, 1), catalogue.vocabularies[2]),
              ElementsAre("a", "b"));
}

TEST_F(Preparing, CutsByTime) {
  recipe.files.test = {Holdout::Kind::since, {}, 5};
  EXPECT_THAT(pairs(prepare(), kTest), ElementsAre("bob x", "cy z"));
  recipe.files.test.value = 100;
  EXPECT_THAT([&] { prepare(); }, Refuses("data.test has no rows"));
}

TEST_F(Preparing, CutsAFractionThatStaysAsTheLogChanges) {
  recipe.files.test = recipe.files.validation = {Holdout::Kind::fraction, {}, 0.2};
  std::string rows;
  for (int row = 0; row < 2000; ++row) rows += fmt::format("{},{},,0\n", row / 20, row % 20);
  write(rows);
  const PreparedData data = prepare();
  EXPECT_NEAR(data.splits[kTest].size(), 400, 60);
  EXPECT_NEAR(data.splits[kValidation].size(), 320, 60);
  write("new,0,,0\n" + rows);
  const std::vector<std::string> later = pairs(prepare(), kTest);
  EXPECT_FALSE(std::ranges::search(later, pairs(data, kTest)).empty());
}

TEST_F(Preparing, ReadsTheFilesAgainOnlyIfTheyChange) {
  const std::string fingerprint = prepare().fingerprint;
  reads = 0;
  EXPECT_EQ(prepare().fingerprint, fingerprint);
  EXPECT_EQ(reads, 0);
  write("ann,x,,1\nann,y,,2\n");
  EXPECT_THAT(pairs(prepare(), kTest), ElementsAre("ann y"));
  const std::filesystem::directory_iterator entries(folder.path() / "cache/troupe-prepared");
  EXPECT_EQ(std::distance(entries, {}), 1);
}

TEST_F(Preparing, InheritsAnEarlierRunsIdsHistoriesAndFeatures) {
  const auto earlier = folder.path() / "earlier";
  std::filesystem::copy(prepare().catalogue.folder.path(), earlier);
  write("bob,new,,6\nbob,007,,7\n");
  const PreparedData data = prepare(earlier);
  EXPECT_THAT(pairs(data, kTrain), ElementsAre("ann x", "ann 007", "ann 18446744073709551615",
                                               "bob x", "bob -4", "bob new", "cy z"));
  const IdIndex item = data.catalogue.vocabularies[kItem].find("18446744073709551615").value();
  EXPECT_THAT(written(data.catalogue.profiles[kItem].ids(item, 1), data.catalogue.vocabularies[2]),
              ElementsAre("b"));
  folder.write("earlier/train.members.npy", read_text(earlier / "test.members.npy"));
  EXPECT_THAT([&] { prepare(earlier); }, Refuses("earlier is damaged"));
}

TEST_F(Preparing, NamesTheFileLineAndColumnOfAMistake) {
  write("ann,x,,1\nann,,,2\n");
  EXPECT_THAT([&] { prepare(); }, Refuses("log.csv:3: in column `item`, the id is missing"));
  write("ann,x,,yesterday\n");
  EXPECT_THAT([&] { prepare(); }, Refuses("log.csv:2: in column `when`, `yesterday`"));
  write(fmt::format("ann,x,,1\nann,{},,2\n", IdKey::of("x").key));
  EXPECT_THAT([&] { prepare(); }, Refuses("log.csv:3", "would share a row"));
  write("ann,x,,1\nann,y,,2\n");
  recipe.files.sides[kItem].files = {folder.write("items.csv", "item,tags\nx,a\nx,b\n")};
  EXPECT_THAT([&] { prepare(); }, Refuses("items.csv:3: the id `x` has a row already"));
}

TEST(Vocabulary, SortsIdsThatStartAlike) {
  const std::vector<std::string> ascending{"-18446744073709551615",
                                           "-1",
                                           "0",
                                           "18446744073709551615",
                                           "a-long-common-start",
                                           "a-long-common-start-1",
                                           "a-long-common-start-2",
                                           "b",
                                           "\xc3\xa9"};
  Dictionary dictionary;
  std::vector<IdIndex> ids;
  ids.reserve(ascending.size());
  for (const int place : {6, 3, 8, 0, 5, 7, 2, 4, 1})
    ids.push_back(dictionary.add(ascending[place]));
  dictionary.vocabulary().sort(ids);
  for (size_t i = 0; i < ids.size(); ++i)
    EXPECT_EQ(dictionary.vocabulary().written(ids[i]), ascending[i]);
}

TEST(SampleOrder, TakesEachSampleOnceAnEpochFromAFewChunksAtATime) {
  // So wide that a window holds 2048.
  const Schema schema(Samples::kWindowBytes / 2048 / sizeof(float), {"x", Kind::number});
  for (const size_t count : {1, 2, 1024, 9001}) {
    const Buffer words = Buffer::reserve(count * schema.size() * sizeof(float));
    const Samples samples(schema, words.as<uint32_t>(), {});
    std::vector<uint64_t> order = SampleOrder(samples, true, 1).samples_at(0, {0, count});
    EXPECT_EQ(SampleOrder(samples, true, 1).samples_at(0, {count / 2, 1})[0], order[count / 2]);
    if (count > 2048) {
      EXPECT_NE(SampleOrder(samples, true, 1).samples_at(1, {0, count}), order);
      std::set<uint64_t> chunks;
      for (const uint64_t sample : std::span(order).first(2048)) chunks.insert(sample / 1024);
      EXPECT_EQ(chunks.size(), 2);
    }
    std::ranges::sort(order);
    EXPECT_EQ(order, SampleOrder(samples, false, 1).samples_at(0, {0, count}));
    EXPECT_EQ(order.back(), count - 1);
  }
}

TEST_F(Preparing, RebuildsACacheEntryWhicheverOfItsFilesIsCorrupt) {
  const auto expected = pairs(prepare(), kTrain);
  for (const std::filesystem::path& file : find_files({folder.path() / "cache"})) {
    std::string bytes = read_text(file);
    bytes.back() ^= 1;
    folder.write(file, bytes);
    reads = 0;
    EXPECT_EQ(pairs(prepare(), kTrain), expected) << file;
    EXPECT_GT(std::exchange(reads, 0), 0) << file;
    prepare();
    EXPECT_EQ(reads, 0) << file;
  }
}

TEST_F(Preparing, EvictsOnlyItsOwnEntriesFromTheCache) {
  const auto notes = folder.write("cache/troupe-prepared/notes.txt", "");
  const auto entry = folder.write("cache/troupe-prepared/0123456789abcdef-0123456789abcdef/a", "");
  for (const std::filesystem::path& path : {notes, entry.parent_path()})
    last_write_time(path, std::filesystem::file_time_type::clock::now() - std::chrono::days(30));
  prepare();
  EXPECT_TRUE(exists(notes));
  EXPECT_FALSE(exists(entry));
}

}  // namespace
}  // namespace troupe::testing
