#include <cstring>
#include <numeric>

#include "runtime/checkpoint/catalogue.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/core/checksum.h"
#include "runtime/store/local_store.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Checkpoints : public ::testing::Test {
 protected:
  Checkpoints() {
    layout.add({"small", {5}});
    layout.add({"several pieces", {2'500'000}});
    generation = claim_generation(*store, 0);
  }

  /// Element i holds i.
  Stretch share(int shard, int shards) const {
    const Range range = layout.range(kWeights, shard, shards);
    Stretch stretch{{}, range.first, Buffer::allocate(range.count * sizeof(float))};
    for (const Parameter& parameter : layout.parameters()) {
      const Range part = overlap(range, parameter.range());
      for (size_t i = part.first; i < part.end(); ++i)
        stretch.numbers.as<float>()[i - range.first] = i;
    }
    return stretch;
  }

  Checkpoint write(uint32_t cut, int shards = 1) const {
    Checkpoint checkpoint{checkpoint_name(generation, cut),
                          Manifest{{{"model", "m"}}, layout.parameters(), {}, cut}};
    for (int shard = 0; shard < shards; ++shard) {
      checkpoint.manifest.files.push_back(finish_shard_file(
          *store, {shard_file_name(checkpoint.name, shard)}, std::array{share(shard, shards)}));
    }
    return checkpoint;
  }

  Checkpoint save(uint32_t cut, int shards = 1, size_t keep = 2) const {
    Checkpoint checkpoint = write(cut, shards);
    commit_checkpoint(*store, generation, checkpoint, keep);
    return checkpoint;
  }

  uint64_t newest_lease() {
    const auto warn = [&](const std::string& text) { warnings.push_back(text); };
    return newest_sound_checkpoint(*store, warn,
                                   [&](const Checkpoint& found) { verify(*store, found.manifest); })
        .value()
        .manifest.lease;
  }

  ScratchFolder folder;
  std::shared_ptr<Store> store = open_local_store(folder.path());
  Layout layout;
  uint32_t generation;
  std::vector<std::string> warnings;
};

TEST_F(Checkpoints, LoadOnAnyNumberOfShardsAndHaveOneDigest) {
  const Manifest manifest = open_checkpoint(*store, save(1, 3).name).manifest;
  for (const int shards : {1, 2, 5}) {
    for (int shard = 0; shard < shards; ++shard) {
      const Stretch expected = share(shard, shards);
      const Stretch loaded{{}, expected.first, Buffer::allocate(expected.numbers.size())};
      load_stretch(*store, manifest, layout, loaded);
      EXPECT_EQ(std::memcmp(loaded.numbers.data(), expected.numbers.data(), loaded.numbers.size()),
                0);
    }
  }
  EXPECT_EQ(write(2, 5).manifest.digest(), manifest.digest());
  const Stretch changed = share(0, 1);
  changed.numbers.as<float>()[1'000'000] += 1;
  EXPECT_NE(Manifest{.files = {finish_shard_file(*store, {"other"}, std::array{changed})}}.digest(),
            manifest.digest());
}

TEST_F(Checkpoints, KeepTheNewestAndClearWhatWasNeverCommitted) {
  save(1);
  write(2);
  save(3);
  folder.write("notes.txt", "not ours");
  save(4);
  EXPECT_THAT(store->list(),
              ElementsAre("cut-000001-00000003.manifest", "cut-000001-00000003.shard0",
                          "cut-000001-00000004.manifest", "cut-000001-00000004.shard0",
                          "generation-000001", "notes.txt"));
}

TEST_F(Checkpoints, FallBackFromAnyDamageAndSaySo) {
  save(1);
  const std::string newest = save(2).name;
  for (const std::string& file : {newest + ".manifest", newest + ".shard0"}) {
    const std::string sound = read_text(folder.path() / file);
    std::vector<std::string> damaged{"", sound.substr(0, sound.size() - 1)};
    for (const size_t at : {size_t{0}, size_t{12}, size_t{20}, sound.size() / 2, sound.size() - 1})
      damaged.emplace_back(sound)[at] ^= 1;
    for (const std::string& content : damaged) {
      folder.write(file, content);
      warnings.clear();
      EXPECT_EQ(newest_lease(), 1);
      EXPECT_THAT(warnings, ElementsAre(HasSubstr(newest + " is damaged")));
    }
    folder.write(file, sound);
    EXPECT_EQ(newest_lease(), 2);
  }
}

TEST_F(Checkpoints, NeverPassAllDamagedOffAsNone) {
  store->remove(save(1).manifest.files[0].name);
  EXPECT_THAT([&] { newest_lease(); }, Refuses("damaged", "no earlier one"));
}

TEST_F(Checkpoints, FollowAJobThatReplacesOneWhileItIsRead) {
  save(1, 1, 1);
  const auto found = newest_sound_checkpoint(*store, nullptr, [&](const Checkpoint& checkpoint) {
    if (checkpoint.manifest.lease == 1) save(2, 1, 1);
    verify(*store, checkpoint.manifest);
  });
  EXPECT_EQ(found.value().manifest.lease, 2);
}

TEST_F(Checkpoints, OfALaterFormatAreRefusedRatherThanPassedOver) {
  save(1);
  const std::string file = save(2).name + ".manifest";
  std::string bytes = read_text(folder.path() / file);
  bytes[12] = 2;
  const uint64_t sum = checksum(std::as_bytes(std::span(bytes).subspan(24)), 2);
  std::memcpy(&bytes[16], &sum, sizeof sum);
  folder.write(file, bytes);
  EXPECT_THAT([&] { newest_lease(); }, Refuses("format 2", "later Troupe"));
}

TEST_F(Checkpoints, AreNeitherCommittedNorPrunedByASupersededCoordinator) {
  save(1);
  const Checkpoint late = write(2);
  EXPECT_EQ(claim_generation(*store, 0), 2);
  const auto before = store->list();
  EXPECT_THROW(commit_checkpoint(*store, generation, late, 1), Superseded);
  EXPECT_THROW(claim_generation(*store, generation), Superseded);
  EXPECT_EQ(store->list(), before);
}

/// Opening a link to itself fails with ELOOP, which like EIO says nothing about the contents.
TEST_F(Checkpoints, AreNotTakenForDamagedAfterAReadError) {
  save(1);
  const Checkpoint newest = save(2);
  for (const std::string& name : {newest.name + ".manifest", newest.manifest.files[0].name}) {
    const std::filesystem::path file = folder.path() / name;
    std::filesystem::rename(file, folder.path() / "saved");
    std::filesystem::create_symlink(file, file);
    EXPECT_THROW(newest_lease(), std::system_error) << name;
    std::filesystem::rename(folder.path() / "saved", file);
    EXPECT_EQ(newest_lease(), 2);
  }
  EXPECT_THAT(warnings, ::testing::IsEmpty());
}

}  // namespace
}  // namespace troupe::testing
