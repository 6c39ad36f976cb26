#include "runtime/data/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <sstream>

#include "runtime/core/checksum.h"
#include "runtime/core/error.h"
#include "runtime/data/idx.h"
#include "runtime/text/npy.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// Unpackers and mirrors turn "train-images-idx3-ubyte.gz" into several other names.
std::string plain_name(std::string name) {
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  std::ranges::replace(name, '.', '-');
  return name;
}

fs::path find_file(const fs::path& folder, const std::string& split, const std::string& kind) {
  const std::string key = fmt::format("data.{}_{}", split, kind);
  if (folder.empty()) throw InputError("the job needs data.dir or {}", key);
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error)
    throw InputError("cannot open the data folder {}: {}", folder.string(), error.message());

  std::vector stems{split + "-" + kind};
  if (split == "test") stems.push_back("t10k-" + kind);
  std::map<std::string, std::string> copies;
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    const std::string plain = plain_name(name);
    const auto has_stem = [&](const std::string& stem) { return plain.contains(stem + "-idx"); };
    if (entry.is_directory() || name.starts_with('.') || !plain.ends_with("-ubyte") ||
        std::ranges::none_of(stems, has_stem))
      continue;
    // An unpacked file often lies beside its archive, and is quicker to read.
    std::string& best = copies.try_emplace(plain, name).first->second;
    if (std::pair(name.size(), name) < std::pair(best.size(), best)) best = name;
  }
  std::set<std::string> names;
  for (const auto& copy : copies) names.insert(copy.second);
  if (names.empty()) {
    throw InputError("{} has no file {}-idx{}-ubyte, gzipped or not; {} can name another",
                     folder.string(), stems.back(), kind == "images" ? 3 : 1, key);
  }
  if (names.size() > 1) {
    throw InputError("{} holds {}; choose one with {}", folder.string(), fmt::join(names, " and "),
                     key);
  }
  return folder / *names.begin();
}

/// Bytes stay bytes, and all other numbers become floats.
Tensor read_tensor(const fs::path& file) {
  if (std::error_code ignored; !is_regular_file(file, ignored) || !NpyArray::is_npy(file))
    return read_idx(file);
  const NpyArray array(file);
  const size_t count = element_count(array.shape());
  if (array.shape().empty() || count == 0)
    throw InputError("{}: it is empty: its shape is {}", file.string(), to_string(array.shape()));
  const bool has_bytes = array.type() == npy_type<uint8_t>();
  Tensor tensor{TensorType{has_bytes ? DType::u8 : DType::f32, array.shape()}};
  tensor.buffer = Buffer::allocate(tensor.type.bytes());
  has_bytes ? array.read(0, tensor.buffer.as<uint8_t>()) : array.read(0, tensor.buffer.as<float>());
  for (size_t i = 0; i < count && !has_bytes; ++i) {
    if (const float number = tensor.buffer.as<float>()[i]; !std::isfinite(number))
      throw InputError("{}: sample {} holds {}", file.string(), i / (count / array.shape()[0]),
                       number);
  }
  return tensor;
}

Tensor read_images(const fs::path& file) {
  Tensor images = read_tensor(file);
  Shape& shape = images.type.shape;
  if (shape.size() < 2 || shape.size() > 4 || shape[0] > std::numeric_limits<int32_t>::max()) {
    throw InputError("{}: images need 2 to 4 axes and fewer than 2^31 samples, but its shape is {}",
                     file.string(), to_string(shape));
  }
  if (shape.size() == 2) shape = {shape[0], 1, 1, shape[1]};
  shape.resize(4, 1);
  return images;
}

Tensor read_labels(const fs::path& file) {
  Tensor labels = read_tensor(file);
  const Shape& shape = labels.type.shape;
  if (shape.size() > 2) {
    throw InputError("{}: labels need 1 or 2 axes, but its shape is {}", file.string(),
                     to_string(shape));
  }
  const TensorType type{DType::f32, {shape[0], labels.type.size() / shape[0]}};
  if (labels.type.dtype == DType::f32) return {type, labels.buffer};
  const Buffer floats = Buffer::allocate(type.bytes());
  std::ranges::copy(labels.buffer.as<uint8_t>(), floats.as<float>().begin());
  return {type, floats};
}

Split load_split(const fs::path& folder, const std::string& name, SplitFiles files) {
  if (files.images.empty()) files.images = find_file(folder, name, "images");
  if (files.labels.empty()) files.labels = find_file(folder, name, "labels");
  Split split{files, read_images(files.images), read_labels(files.labels)};
  if (split.labels.type.shape[0] != split.images.type.shape[0]) {
    throw InputError("{} has {} images, but {} has {} labels", files.images.string(), split.size(),
                     files.labels.string(), split.labels.type.shape[0]);
  }
  return split;
}

std::string sample_type(const TensorType& type) {
  const Shape& shape = type.shape;
  return fmt::format("{} {}", to_string(type.dtype), to_string({shape.begin() + 1, shape.end()}));
}

}  // namespace

Dataset load_dataset(const IdxFiles& files) {
  const auto is_named = [](const SplitFiles& split) {
    return !split.images.empty() && !split.labels.empty();
  };
  if (!files.folder.empty() && is_named(files.train) && is_named(files.test))
    throw InputError("data.dir would have no effect, since the job names all four files");
  Dataset data{load_split(files.folder, "train", files.train),
               load_split(files.folder, "test", files.test)};
  const auto require_alike = [&](Tensor Split::* tensor, fs::path SplitFiles::* file) {
    if (sample_type((data.train.*tensor).type) == sample_type((data.test.*tensor).type)) return;
    throw InputError("the samples of {} are {}, but those of {} are {}",
                     (data.train.files.*file).string(), sample_type((data.train.*tensor).type),
                     (data.test.files.*file).string(), sample_type((data.test.*tensor).type));
  };
  require_alike(&Split::images, &SplitFiles::images);
  require_alike(&Split::labels, &SplitFiles::labels);
  return data;
}

Dataset load_test_set(const IdxFiles& files) {
  const Split test = load_split(files.folder, "test", files.test);
  return {test, test};
}

std::string fingerprint(const Split& split) {
  const uint64_t labels = checksum(split.labels.buffer.as<std::byte>());
  return describe_split(split.size(), split.images.type,
                        checksum(split.images.buffer.as<std::byte>(), labels));
}

std::string describe_split(uint64_t size, const TensorType& samples, uint64_t checksum) {
  return fmt::format("{} samples of {} with checksum {:016x}", size, sample_type(samples),
                     checksum);
}

TensorType described_samples(const std::string& text) {
  std::istringstream words(text);
  TensorType type{.shape = {0}};
  std::string word;
  if (!(words >> type.shape[0] >> word >> word >> word))
    throw InputError("`{}` does not describe a data set", text);
  type.dtype = word == "u8" ? DType::u8 : DType::f32;
  // Each extent follows a bracket or a comma.
  char mark = 0;
  for (int64_t extent = 0; words >> mark >> extent;) type.shape.push_back(extent);
  return type;
}

}  // namespace troupe
