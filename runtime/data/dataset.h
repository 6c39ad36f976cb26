#pragma once

#include <filesystem>
#include <string>

#include "runtime/core/tensor.h"

namespace troupe {

/// Where one split of a data set lies. A path left empty is looked for in the folder.
struct SplitFiles {
  std::filesystem::path images;
  std::filesystem::path labels;
};

struct IdxFiles {
  std::filesystem::path folder;
  SplitFiles train;
  SplitFiles test;
};

struct Split {
  SplitFiles files;
  Tensor images;  ///< u8 or f32 [count, height, width, channels]
  Tensor labels;  ///< f32 [count, numbers a sample]

  size_t size() const { return images.type.shape[0]; }
};

struct Dataset {
  Split train;
  Split test;
};

/// Throws InputError, naming the file, for anything missing, damaged or inconsistent.
Dataset load_dataset(const IdxFiles& files);

/// The test split alone, standing in for the training split too.
Dataset load_test_set(const IdxFiles& files);

/// The size and a checksum, which is the same wherever the split lies and however it is packed.
std::string fingerprint(const Split& split);

/// That text, from its parts. Only the type of one sample counts.
std::string describe_split(uint64_t size, const TensorType& samples, uint64_t checksum);
/// The type of the samples that such a text describes. Throws InputError if it is none.
TensorType described_samples(const std::string& text);

}  // namespace troupe
