#include <zlib.h>

#include <set>

#include "runtime/data/idx.h"
#include "runtime/data/sampler.h"
#include "runtime/data/targets.h"
#include "tests/support/errors.h"
#include "tests/support/small_job.h"

namespace troupe::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;

class Idx : public ::testing::Test {
 protected:
  Tensor read(const std::string& bytes) const { return read_idx(folder.write("file", bytes)); }
  std::vector<float> floats(const std::string& bytes) const {
    const Tensor tensor = read(bytes);
    return {tensor.buffer.as<float>().begin(), tensor.buffer.as<float>().end()};
  }

  std::string gzipped(const std::string& bytes) const {
    const auto path = folder.path() / "packed";
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, bytes.data(), bytes.size());
    gzclose(file);
    return read_text(path);
  }

  Dataset load() const { return load_dataset({folder.path() / "data"}); }

  ScratchFolder folder;
};

TEST_F(Idx, ReadsEachElementType) {
  EXPECT_THAT(floats(idx_bytes(0x09, {2}, "\xff\x02")), ElementsAre(-1, 2));
  EXPECT_THAT(floats(idx_bytes(0x0b, {1}, "\x01\x02")), ElementsAre(258));
  EXPECT_THAT(floats(idx_bytes(0x0c, {1}, "\xff\xff\xff\xfe")), ElementsAre(-2));
  EXPECT_THAT(floats(idx_bytes(0x0d, {1}, "\x3f\xc0\0\0"s)), ElementsAre(1.5));
  EXPECT_THAT(floats(gzipped(idx_bytes(0x0e, {1}, "\xc0\x04\0\0\0\0\0\0"s))), ElementsAre(-2.5));
  EXPECT_EQ(read(idx_bytes(0x08, {1, 3}, "abc")).type, (TensorType{DType::u8, {1, 3}}));
}

TEST_F(Idx, RefusesAFileThatIsCutOffAnywhere) {
  const std::string plain = idx_bytes(0x08, {2, 3}, "abcdef");
  for (const std::string& whole : {plain, gzipped(plain)}) {
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_THAT([&] { read(whole.substr(0, size)); }, Refuses("file: ", "cut off")) << size;
    }
  }
}

TEST_F(Idx, NamesWhatElseIsWrong) {
  EXPECT_THAT([&] { read("<html>Not Found</html>"); }, Refuses("not an IDX file"));
  EXPECT_THAT([&] { read(idx_bytes(0x08, {2}, "abc")); }, Refuses("more than the [2]"));
  EXPECT_THAT([&] { read(idx_bytes(0x08, {0, 5}, "")); }, Refuses("empty"));
  EXPECT_THAT([&] { read(idx_bytes(0x07, {1}, "a")); }, Refuses("0x07"));
  EXPECT_THAT([&] { read(idx_bytes(0x08, {1U << 30U, 1000}, "a")); }, Refuses("limit"));
  EXPECT_THAT([&] { read(idx_bytes(0x0d, {2}, "\0\0\0\0\x7f\xc0\0\0"s)); },
              Refuses("sample 1 holds nan"));
  EXPECT_THAT([&] { read_idx(folder.path() / "absent"); }, Refuses("absent", "No such file"));
  std::string flipped = gzipped(idx_bytes(0x08, {6}, "abcdef"));
  flipped[flipped.size() - 6] ^= 1;
  EXPECT_THAT([&] { read(flipped); }, Refuses("damaged"));
}

TEST_F(Idx, FindsADataSetUnderTheNamesThatPeopleHave) {
  write_quarters(folder);
  const std::string expected = fingerprint(load().train);
  const auto plain = folder.path() / "data/train-images-idx3-ubyte";
  folder.write("data/train-images-idx3-ubyte.gz", gzipped(read_text(plain)));
  folder.write("data/._train-images-idx3-ubyte", "left by macOS");
  EXPECT_EQ(fingerprint(load().train), expected);
  std::filesystem::rename(plain, folder.path() / "data/train-images.idx3-ubyte");
  EXPECT_EQ(fingerprint(load().train), expected);
  std::filesystem::remove(folder.path() / "data/train-images.idx3-ubyte");
  EXPECT_EQ(fingerprint(load().train), expected);
  folder.write("data/letters-train-images-idx3-ubyte", "another data set");
  EXPECT_THAT([&] { load(); }, Refuses("choose one with data.train_images"));
}

TEST_F(Idx, RefusesSplitsThatDisagree) {
  write_quarters(folder, 5, 2);
  folder.write("data/t10k-images-idx3-ubyte", idx_bytes(0x08, {2, 1, 2}, "abcd"));
  EXPECT_THAT([&] { load(); }, Refuses("[8, 8, 1]", "[1, 2, 1]"));
  folder.write("data/train-labels-idx1-ubyte", idx_bytes(0x08, {4}, "abcd"));
  EXPECT_THAT([&] { load(); }, Refuses("5 images", "4 labels"));
}

Split labelled(const std::vector<float>& labels, int64_t width) {
  return {{"images", "labels"},
          {},
          Tensor{TensorType{DType::f32, {std::ssize(labels) / width, width}},
                 Buffer::copy_of(std::as_bytes(std::span(labels)))}};
}

TEST(Targets, RefuseLabelsThatTheLossCannotTake) {
  for (const float label : {3.0F, -1.0F, 0.5F}) {
    EXPECT_THAT([&] { Targets(labelled({0, label}, 1), LossKind::cross_entropy, 3); },
                Refuses("labels: sample 1", "0 to 2"));
  }
  EXPECT_THAT([] { Targets(labelled({2}, 1), LossKind::binary_cross_entropy, 1); },
              Refuses("needs 0 to 1"));
  EXPECT_THAT([] { Targets(labelled({0, 1}, 2), LossKind::squared_error, 3); },
              Refuses("2 labels a sample"));
}

TEST(Targets, TurnAClassIntoOneTargetForEachScore) {
  const Targets targets(labelled({2, 0}, 1), LossKind::squared_error, 3);
  const Buffer written = Buffer::allocate(6 * sizeof(float));
  targets.write(std::array{Pick{1}, Pick{0}}, written);
  EXPECT_TRUE(std::ranges::equal(written.as<float>(), std::array{1, 0, 0, 0, 0, 1}));
  EXPECT_TRUE(targets.is_correct(0, std::array{0.1F, 0.2F, 0.3F}));
  EXPECT_FALSE(targets.is_correct(1, std::array{0.1F, 0.2F, 0.3F}));
  EXPECT_FALSE(Targets(labelled({2.5}, 1), LossKind::squared_error, 1).has_accuracy());
}

TEST(Sampler, VisitsEachSampleOnceAnEpochInANewOrder) {
  const Plan plan({.epoch_samples = 103, .batch_size = 10, .lease_batches = 4, .epochs = 2});
  Sampler sampler(plan, {.max_shift = 2, .flip = true}, 5);
  std::vector<Pick> all;
  for (uint64_t lease = 0; lease < plan.leases(); ++lease) {
    EXPECT_EQ(plan.samples_before(lease), all.size());
    for (uint64_t batch = plan.batches_of(lease).first; batch < plan.batches_of(lease).end();
         ++batch) {
      std::vector<Pick> picks(plan.places_of(batch).count);
      sampler.pick(batch, picks);
      all.append_range(picks);
    }
  }
  ASSERT_EQ(all.size(), 206);
  std::array<std::set<int>, 2> epochs;
  std::set<int> shifts;
  for (size_t i = 0; i < all.size(); ++i) {
    epochs.at(i / 103).insert(all[i].image);
    shifts.insert(all[i].shift_down);
  }
  EXPECT_EQ(epochs[0].size() + epochs[1].size(), 206);
  EXPECT_FALSE(std::ranges::equal(std::span(all).first(103), std::span(all).last(103), {},
                                  &Pick::image, &Pick::image));
  EXPECT_THAT(shifts, ElementsAre(-2, -1, 0, 1, 2));

  std::vector<Pick> again(10);
  sampler.pick(1, again);
  EXPECT_TRUE(std::ranges::equal(again, std::span(all).subspan(10, 10)));
}

TEST(Plan, EndsWithTheLeaseThatHoldsTheLastBatchAskedFor) {
  const Plan plan(
      {.epoch_samples = 103, .batch_size = 10, .lease_batches = 4, .epochs = 9, .max_batches = 16});
  EXPECT_EQ(plan.batches_before(plan.leases()), 11 + 8);
}

}  // namespace
}  // namespace troupe::testing
