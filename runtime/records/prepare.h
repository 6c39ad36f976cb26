#pragma once

#include "runtime/records/catalogue.h"

namespace troupe {

/// A job's data, checked and parsed by one pass whose result is cached. All of it is mapped.
struct PreparedData {
  /// `inherited` is the catalogue of the run that this one goes on from, or empty. Throws
  /// InputError, with the file and the line.
  PreparedData(const Recipe& recipe, const std::filesystem::path& inherited,
               const Intake::Listener& listener);

  ArrayFolder folder;
  Catalogue catalogue;
  std::array<Samples, 3> splits;          ///< By SplitName.
  std::span<const uint32_t> item_counts;  ///< In the training split.
  /// The same wherever the files lie and however they are packed. Checkpoints keep it.
  std::string fingerprint;
};

}  // namespace troupe
