#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <numeric>
#include <random>

#include "runtime/checkpoint/row_files.h"
#include "runtime/store/memory_store.h"

namespace troupe {
namespace {

using ::testing::Each;
using ::testing::FloatNear;
using ::testing::Pointwise;
using Keys = std::vector<uint64_t>;
using Numbers = std::vector<float>;

constexpr uint32_t kWidth = 19;
constexpr size_t kNoLimit = ~size_t{0};
const std::vector<Table> kTables{{"a", kWidth, 0.5F}};

RowKeys keys_of(const Keys& keys) {
  return {{static_cast<uint32_t>(keys.size())}, Buffer::holding(keys)};
}

Numbers read(RowStore& store, const Keys& keys, RowStore::Reader reader = RowStore::Reader::scoring,
             const RowStore::Snapshot* snapshot = nullptr) {
  const Buffer rows = store.read(keys_of(keys), reader, snapshot);
  return {rows.as<float>().begin(), rows.as<float>().end()};
}

void push(RowStore& store, const Keys& keys, uint32_t uses = 1) {
  store.apply({keys_of(keys), Buffer::holding(std::vector(keys.size(), uses)),
               Buffer::holding(Numbers(keys.size() * kWidth, 1))},
              1, {0, 0.1, 1});
}

Keys run_of(uint64_t first, size_t count) {
  Keys keys(count);
  std::ranges::iota(keys, first);
  return keys;
}

TEST(RecordIndex, FindsWhatAMapFindsWhileKeysComeAndGo) {
  for (const uint64_t range : {700, 5000, 40'000}) {
    std::mt19937_64 random(range);
    RecordIndex index;
    std::map<uint64_t, Slot> slots;
    Keys by_slot;
    for (int step = 0; step < 100'000; ++step) {
      const uint64_t key = random() % range;
      const auto known = slots.find(key);
      ASSERT_EQ(index.find(key, [&](Slot slot) { return by_slot.at(slot) == key; }),
                known == slots.end() ? kNoSlot : known->second);
      if (known == slots.end()) {
        index.insert(key, slots[key] = by_slot.size());
        by_slot.push_back(key);
      } else {
        index.erase(key, slots.extract(known).mapped());
      }
    }
  }
}

TEST(RowStore, MakesARowFromTheSeedTableAndKeyAlone) {
  const Keys keys{0, uint64_t{1} << 63U, ~uint64_t{0}};
  const auto first_rows = [&](const char* name, uint64_t seed, const Keys& earlier) {
    RowStore store({{name, kWidth, 0.5F}}, {}, seed, kNoLimit);
    push(store, earlier);
    const Numbers rows = read(store, keys, RowStore::Reader::training);
    EXPECT_EQ(store.row_count(), earlier.size());
    EXPECT_THAT(read(store, keys), Each(0));
    return rows;
  };
  const Numbers rows = first_rows("a", 1, {});
  EXPECT_EQ(rows, first_rows("a", 1, {5, 6}));
  EXPECT_NE(rows, first_rows("a", 2, {}));
  EXPECT_NE(rows, first_rows("b", 1, {}));
  EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), rows.size());
  EXPECT_THAT(rows, Each(FloatNear(0, 0.5F)));
}

/// Gives one row three gradients, and compares it with `step`, which works in double precision.
void expect_to_follow(const RowRule& rule,
                      const std::function<void(std::vector<double>&, const Numbers&, int)>& step) {
  RowStore store(kTables, {.rule = rule}, 0, kNoLimit);
  const Numbers start = read(store, {7}, RowStore::Reader::training);
  std::vector<double> expected(start.begin(), start.end());
  std::mt19937 random(1);
  for (int update = 0; update < 3; ++update) {
    Numbers gradient(kWidth);
    for (float& number : gradient) number = std::normal_distribution<float>()(random);
    store.apply({keys_of({7}), Buffer::holding(std::vector{1U}), Buffer::holding(gradient)}, 1,
                {uint64_t(update), 0.1, 4});
    step(expected, gradient, update + 1);
  }
  EXPECT_THAT(read(store, {7}), Pointwise(FloatNear(1e-5F), expected));
}

TEST(RowRules, FollowTheirPapers) {
  expect_to_follow(RowAdagrad{}, [sum = 0.0](auto& row, const Numbers& g, int) mutable {
    sum += std::inner_product(g.begin(), g.end(), g.begin(), 0.0) / kWidth;
    for (size_t i = 0; i < kWidth; ++i) row[i] -= 0.1 * g[i] / std::sqrt(sum);
  });
  using State = std::array<double, kWidth>;
  expect_to_follow(Lazy<Adam>{}, [m = State(), v = State()](auto& row, const Numbers& g,
                                                            int t) mutable {
    for (size_t i = 0; i < kWidth; ++i) {
      m[i] = 0.9 * m[i] + 0.1 * g[i];
      v[i] = 0.999 * v[i] + 0.001 * g[i] * g[i];
      row[i] -= 0.1 * m[i] / (1 - std::pow(0.9, t)) / std::sqrt(v[i] / (1 - std::pow(0.999, t)));
    }
  });
  expect_to_follow(Ftrl{.beta = 1, .l1 = 3, .l2 = 0.5F},
                   [z = State(), n = State()](auto& row, const Numbers& mean, int) mutable {
                     for (size_t i = 0; i < kWidth; ++i) {
                       const double g = 4 * mean[i];
                       z[i] += g - (std::sqrt(n[i] + g * g) - std::sqrt(n[i])) / 0.1 * row[i];
                       n[i] += g * g;
                       row[i] = std::fabs(z[i]) <= 3 ? 0
                                                     : -(z[i] - std::copysign(3, z[i])) /
                                                           ((1 + std::sqrt(n[i])) / 0.1 + 0.5);
                     }
                   });
}

TEST(RowStore, AdmitsAnIdOnceItIsUsedOftenEnough) {
  RowStore store(kTables, {.min_count = 3}, 0, kNoLimit);
  push(store, {1, 2}, 2);
  EXPECT_EQ(store.row_count(), 0);
  EXPECT_THAT(read(store, {1}, RowStore::Reader::training), Each(0));
  push(store, {1, 3});
  EXPECT_EQ(store.row_count(), 1);
  EXPECT_THAT(read(store, {1}), Each(::testing::Ne(0)));
}

TEST(RowStore, StaysWithinItsBudgetByEvictingIdleRows) {
  constexpr size_t kBudget = 100'000;
  RowStore store(kTables, {.min_count = 2, .evicts = true}, 0, kBudget);
  RowStore unlimited(kTables, {.min_count = 2}, 0, kBudget);
  for (uint64_t round = 0; round < 2000; ++round) {
    for (RowStore* one : {&store, &unlimited}) {
      push(*one, run_of(0, 5), 2);
      push(*one, run_of(100 + 10 * round, 10), 1 + round % 2);
    }
  }
  EXPECT_LE(store.bytes(), kBudget);
  EXPECT_FALSE(store.is_over_budget());
  EXPECT_TRUE(unlimited.is_over_budget());
  EXPECT_THAT(read(store, run_of(110, 10)), Each(0));
  EXPECT_THAT(read(store, run_of(0, 5)), Each(::testing::Ne(0)));
}

TEST(RowStore, MakesRoomForALateTableAtTheCostOfTheLargest) {
  RowStore store({kTables[0], {"late", kWidth, 0.5F}}, {.evicts = true}, 0, 12'000'000);
  const auto push_to = [&](size_t table, uint32_t count) {
    RowKeys keys = keys_of(run_of(0, count));
    keys.counts = {table == 0 ? count : 0, table == 1 ? count : 0};
    store.apply({keys, Buffer::holding(std::vector(count, 1U)),
                 Buffer::holding(Numbers(count * kWidth, 1))},
                1, {0, 0.1, 1});
    const Buffer rows = store.read(keys, RowStore::Reader::scoring);
    return (rows.as<float>().size() - std::ranges::count(rows.as<float>(), 0.0F)) / kWidth;
  };
  const size_t alone = push_to(0, 150'000);
  EXPECT_LT(alone, 150'000);
  EXPECT_EQ(push_to(1, 50'000), 50'000);
  EXPECT_EQ(store.row_count(), alone);
}

TEST(RowStore, KeepsASnapshotWhileRowsChangeArriveAndAreEvicted) {
  std::mt19937 random(1);
  RowStore store(kTables, {.evicts = true}, 0, 20'000);
  const auto churn = [&] {
    for (int i = 0; i < 100; ++i) push(store, run_of(random() % 390, 1 + random() % 10));
  };
  for (int round = 0; round < 20; ++round) {
    const Numbers before = read(store, run_of(0, 400));
    const auto snapshot = store.snapshot();
    churn();
    ASSERT_EQ(read(store, run_of(0, 400), RowStore::Reader::scoring, snapshot.get()), before);
    ASSERT_NE(read(store, run_of(0, 400)), before);
  }
}

TEST(RowStore, SpreadsKeysEvenlyEvenIfAllAreMultiplesOfTheShardCount) {
  std::array<int, 4> counts{};
  for (uint64_t key = 0; key < 40'000; key += 4) ++counts.at(shard_of(key, 4));
  EXPECT_LT(std::ranges::max(counts), 1.1 * std::ranges::min(counts));
}

class RowFiles : public ::testing::Test {
 protected:
  static Keys keys_on(uint32_t shard, uint32_t shards, Keys keys) {
    std::erase_if(keys, [&](uint64_t key) { return shard_of(key, shards) != shard; });
    return keys;
  }

  void train(RowStore& store, uint32_t shard, uint32_t shards) const {
    push(store, keys_on(shard, shards, run_of(0, 300)));
    push(store, keys_on(shard, shards, run_of(0, 200)));
  }

  /// New ids stream in, and old rows change, between one file and the next.
  Manifest save(uint32_t shards) const {
    Manifest manifest{.tables = describe_tables(kTables, settings)};
    const Buffer room = Buffer::allocate(2000);
    for (uint32_t shard = 0; shard < shards; ++shard) {
      RowStore store(kTables, settings, 0, kNoLimit);
      train(store, shard, shards);
      const auto snapshot = store.snapshot();
      ShardFile& file = manifest.files.emplace_back(fmt::format("{}of{}", shard, shards));
      for (RowFile rows; !(rows = take_rows(*snapshot, manifest.tables, room)).pieces.empty();) {
        write_rows(*files, rows, manifest.tables, file);
        push(store, keys_on(shard, shards, run_of(0, 300 + 10 * file.row_files.size())));
      }
    }
    return manifest;
  }

  TableSettings settings{.optimizer = "adam", .rule = Lazy<Adam>{}, .min_count = 2};
  std::shared_ptr<Store> files = make_memory_store();
};

TEST_F(RowFiles, HoldOneInstantAndLoadOnAnyNumberOfShards) {
  const Manifest manifest = decode_manifest(encode_manifest(save(3)));
  EXPECT_EQ(manifest.digest(), save(1).digest());
  EXPECT_EQ(manifest.row_counts().at("a"), 200);
  for (const uint32_t shards : {1, 2, 3, 5}) {
    for (uint32_t shard = 0; shard < shards; ++shard) {
      RowStore loaded(kTables, settings, 0, kNoLimit);
      RowStore expected(kTables, settings, 0, kNoLimit);
      load_rows(*files, manifest, shard, shards, loaded);
      train(expected, shard, shards);
      // A further push shows the optimizer's states, and the counts of ids that were waiting.
      for (RowStore* store : {&loaded, &expected})
        push(*store, keys_on(shard, shards, run_of(0, 400)));
      EXPECT_EQ(read(loaded, run_of(0, 400)), read(expected, run_of(0, 400)));
    }
  }
}

TEST_F(RowFiles, AreCheckedWhenRead) {
  const Manifest manifest = save(1);
  const std::string name = row_file_name(manifest.files[0].name, 1);
  const Buffer bytes = Buffer::allocate(files->size(name));
  files->read(name, 0, bytes.as<std::byte>());
  bytes.data()[100] ^= std::byte{1};
  files->write(name, {&bytes, 1});
  RowStore store(kTables, settings, 0, kNoLimit);
  EXPECT_THROW(load_rows(*files, manifest, 0, 1, store), DamagedCheckpoint);
}

TEST(RecordBlocks, KeepTheirRecordsWhileGrowingAndShrinkingAcrossBlocks) {
  RecordBlocks blocks(Record::bytes_with(1000));
  for (const size_t size : {1024, 1025, 9000, 3071, 1023, 4000}) {
    while (blocks.size() < size) {
      const Slot slot = blocks.grow();
      blocks[slot].key = slot;
    }
    while (blocks.size() > size) blocks.shrink();
    for (Slot slot = 0; slot < size; ++slot) ASSERT_EQ(blocks[slot].key, slot) << size;
  }
}

TEST(RecordBlocks, TakeLittleAddressSpaceForFewRecords) {
  const auto get_mapped_bytes = [] {
    size_t page_count = 0;
    std::ifstream("/proc/self/statm") >> page_count;
    return page_count * sysconf(_SC_PAGE_SIZE);
  };
  std::vector tables(100, RecordBlocks(Record::bytes_with(16)));
  const size_t bytes_before = get_mapped_bytes();
  for (RecordBlocks& table : tables) table.grow();
  EXPECT_LT(get_mapped_bytes() - bytes_before, size_t{512} << 20U);
}

}  // namespace
}  // namespace troupe
