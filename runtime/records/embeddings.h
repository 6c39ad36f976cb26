#pragma once

#include "runtime/records/cache.h"
#include "runtime/records/groups.h"
#include "runtime/text/input_files.h"

namespace troupe {

/// The inputs of a hit-rate job, as patterns for `find_files`. docs/hit-rate.md gives the formats.
struct EmbeddingFiles {
  Paths items;
  Paths item_ids;
  Paths queries;  ///< If there are none, the truth holds the queries' vectors.
  Paths query_ids;
  Paths truth;
  Paths exclude;

  std::vector<Paths*> inputs() {
    return {&items, &item_ids, &queries, &query_ids, &truth, &exclude};
  }
};

/// Those inputs, checked and parsed. All of it is mapped.
struct Embeddings {
  static constexpr size_t kMaxWidth = 65'536;

  /// Throws InputError, with the file and the line.
  Embeddings(const EmbeddingFiles& files, const Cache& cache, const Intake::Listener& listener);

  size_t query_count() const { return query_names.size(); }
  /// The vectors that count, one after another.
  std::span<const float> vectors_of(size_t query) const;

  ArrayFolder folder;
  size_t width = 0;
  Vocabulary item_ids;  ///< Those that have a vector come first.
  Candidates candidates;
  std::span<const float> item_vectors;  ///< By id.
  Vocabulary query_ids;
  std::span<const IdIndex> query_names;  ///< Several queries may have one id.
  std::span<const uint64_t> vector_ends;
  std::span<const float> query_vectors;
  Groups truth;     ///< By query.
  Groups excluded;  ///< By query id.
  uint64_t checksum = 0;
  uint64_t repeated_truth_items = 0;
};

}  // namespace troupe
