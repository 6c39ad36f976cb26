#include "tests/support/small_job.h"

#include <random>

namespace troupe::testing {
namespace {

constexpr uint32_t kSide = 8;

void write_split(const ScratchFolder& folder, const std::string& name, uint32_t count) {
  std::mt19937 random(count);
  std::string pixels;
  std::string labels;
  for (uint32_t sample = 0; sample < count; ++sample) {
    const uint32_t label = random() % 4;
    labels += static_cast<char>(label);
    for (uint32_t pixel = 0; pixel < kSide * kSide; ++pixel) {
      const uint32_t quarter = pixel / (kSide * kSide / 2) * 2 + pixel % kSide / (kSide / 2);
      pixels += static_cast<char>(random() % 128 + (quarter == label ? 100 : 0));
    }
  }
  folder.write("data/" + name + "-images-idx3-ubyte",
               idx_bytes(0x08, {count, kSide, kSide}, pixels));
  folder.write("data/" + name + "-labels-idx1-ubyte", idx_bytes(0x08, {count}, labels));
}

}  // namespace

std::string idx_bytes(uint8_t type, const std::vector<uint32_t>& shape, const std::string& body) {
  std::string bytes{0, 0, static_cast<char>(type), static_cast<char>(shape.size())};
  for (const uint32_t extent : shape) {
    for (const uint32_t shift : {24, 16, 8, 0}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + body;
}

void write_quarters(const ScratchFolder& folder, uint32_t train_count, uint32_t test_count) {
  write_split(folder, "train", train_count);
  write_split(folder, "t10k", test_count);
}

std::filesystem::path write_small_job(const ScratchFolder& folder) {
  write_quarters(folder);
  return folder.write("job.yaml", R"(name: small
cluster: {workers: 3, shards: 2, threads: 1}
data: {format: idx, dir: data, augment: {shift: 1}}
model:
  layers:
    - conv: {filters: 6, kernel: 3, padding: same}
    - batch_norm
    - relu
    - max_pool: 2
    - flatten
    - dense: 16
    - relu
    - dropout: 0.1
    - dense: 4
train:
  epochs: 4
  batch_size: 16
  optimizer: {type: adam, lr: 0.01}
  consistency: sync
  device: cpu
eval: {batch_size: 7}
)");
}

}  // namespace troupe::testing
