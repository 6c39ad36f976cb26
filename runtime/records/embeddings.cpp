#include "runtime/records/embeddings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/cpu/finite.h"
#include "runtime/text/cells.h"
#include "runtime/text/numbers.h"
#include "runtime/text/table_reader.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using OnVectors = std::function<void(std::string_view id, std::span<const float> numbers)>;

enum Fact : size_t { kWidth, kEmbeddingChecksum, kRepeats };

/// Pairs that wait on the disk until they can be grouped.
class PairList {
 public:
  PairList(const ArrayFolder& folder, std::string name)
      : folder_(folder), name_(std::move(name)), out_(folder.writer<IdIndex>(name_)) {}

  void add(IdIndex owner, IdIndex member) { out_.add<IdIndex>(std::array{owner, member}); }
  /// Returns how many were repeats.
  uint64_t write_groups(size_t owners) {
    out_.finish();
    const std::span pairs = folder_.read<IdIndex>(name_);
    folder_.remove(name_);
    return Groups::write(folder_, name_, owners, [&](const Groups::Pair& pair) {
      for (size_t i = 0; i < pairs.size(); i += 2) pair(pairs[i], pairs[i + 1]);
    });
  }

 private:
  ArrayFolder folder_;
  std::string name_;
  NpyWriter out_;
};

void require_id(std::string_view id) {
  if (id.empty()) throw BadContent("the id is missing");
}

/// Names the rows of NPY files: by the ids in `files`, or else by their numbers.
class RowNames {
 public:
  RowNames(const Paths& files, Intake& intake) : files_(files) {
    for (const fs::path& file : files) {
      const TableFormat format{
          NpyArray::is_npy(file) ? TableFormat::Kind::npy : TableFormat::Kind::tsv, {"id"}, "\t"};
      read_table({file}, format, {"id"}, intake,
                 [&](const TableRow& row) { ends_.push_back(texts_.append(row.cells[0]).size()); });
    }
  }

  std::string next() {
    const size_t row = next_++;
    if (files_.empty()) return std::to_string(row);
    if (row == ends_.size()) throw BadContent("{} has only {} ids", files_.back().string(), row);
    const size_t start = row == 0 ? 0 : ends_[row - 1];
    return texts_.substr(start, ends_[row] - start);
  }

  void require_all_used() const {
    if (next_ < ends_.size())
      throw InputError("{} has {} ids, for {} rows of NPY files", files_.back().string(),
                       ends_.size(), next_);
  }

 private:
  const Paths& files_;
  std::string texts_;
  std::vector<size_t> ends_;
  size_t next_ = 0;
};

class EmbeddingParser {
 public:
  EmbeddingParser(const fs::path& path, const EmbeddingFiles& files, Intake& intake)
      : folder_(path), files_(files), intake_(intake) {}

  void run() {
    read_items();
    files_.queries.empty() ? read_truth_table() : read_queries();
    if (names_.empty()) throw InputError("{} has no queries", files_.truth[0].string());
    read_exclusions();
    std::vector<IdIndex> items(item_count_);
    std::ranges::iota(items, 0);
    Candidates::write(folder_, item_ids_.vocabulary(), std::move(items));
    item_ids_.write(folder_, "item_ids");
    query_ids_.write(folder_, "query_ids");
    folder_.write("query_names", names_);
    folder_.write("vector_ends", vector_ends_);
    query_vectors_.finish();
    excluded_.write_groups(query_ids_.size());
    folder_.write<uint64_t>("facts",
                            {width_, intake_.checksum(), truth_.write_groups(names_.size())});
  }

 private:
  void require_width(size_t width) {
    if (width == 0 || width > Embeddings::kMaxWidth)
      throw BadContent("a vector has {} numbers, and the limits are 1 and {}", width,
                       Embeddings::kMaxWidth);
    if (width_ == 0) width_ = width;
    if (width != width_)
      throw BadContent("a vector has {} numbers, but the first item's has {}", width, width_);
  }

  /// "1,2|3,4" is two vectors. Returns the first `count`, without those that are empty.
  std::span<const float> parse_vectors(std::string_view text, size_t count = SIZE_MAX) {
    numbers_.clear();
    size_t counted_size = 0;
    for (size_t start = 0, end = 0, index = 0; start <= text.size(); start = end + 1, ++index) {
      end = std::min(text.find('|', start), text.size());
      const std::string_view vector = trimmed(text.substr(start, end - start));
      if (vector.empty()) continue;
      const size_t before = numbers_.size();
      parse_vector(vector, numbers_);
      require_width(numbers_.size() - before);
      if (index < count) counted_size = numbers_.size();
    }
    return std::span(numbers_).first(counted_size);
  }

  void read_npy_vectors(const fs::path& file, RowNames& names, const OnVectors& take) {
    const NpyArray array(file);
    const Shape& shape = array.shape();
    if (shape.size() != 2 && shape.size() != 3)
      throw InputError("{}: its shape is {}, not rows of vectors", file.string(), to_string(shape));
    intake_.take(array.body().as<std::byte>(), fs::file_size(file));
    for (int64_t row = 0; row < shape[0]; ++row) try {
        require_width(shape.back());
        numbers_.resize(element_count(shape) / shape[0]);
        array.read(row * numbers_.size(), numbers_);
        if (!cpu::are_finite(numbers_))
          throw BadContent("a number is NaN, infinite or too large for a 32-bit float");
        take(names.next(), numbers_);
      } catch (const BadContent& error) {
        throw InputError("{}, row {}: {}", file.string(), row, error.what());
      }
  }

  void read_vectors(const Paths& files, const Paths& id_files, const OnVectors& take) {
    RowNames names(id_files, intake_);
    const Names columns{"id", "feature"};
    for (const fs::path& file : files) {
      if (NpyArray::is_npy(file)) {
        read_npy_vectors(file, names, take);
        continue;
      }
      read_table({file}, {TableFormat::Kind::tsv, columns}, columns, intake_,
                 [&](const TableRow& row) {
                   require_id(row.cells[0]);
                   take(row.cells[0], parse_vectors(row.cells[1]));
                 });
    }
    names.require_all_used();
  }

  void read_items() {
    NpyWriter vectors = folder_.writer<float>("item_vectors");
    read_vectors(files_.items, files_.item_ids,
                 [&](std::string_view id, std::span<const float> numbers) {
                   require_width(numbers.size());
                   if (item_ids_.add(id) != item_count_++)
                     throw BadContent("the item id {} is repeated", shown(id));
                   vectors.add(numbers);
                 });
    if (item_count_ == 0) throw InputError("{} has no items", files_.items[0].string());
    vectors.finish();
  }

  void add_query(std::string_view id, std::span<const float> numbers) {
    names_.push_back(query_ids_.add(id));
    query_vectors_.add(numbers);
    vector_ends_.push_back(query_vectors_.elements());
  }

  void read_truth_table() {
    const Names columns{"id", "items", "vectors", "count"};
    Cells ids(",");
    read_table(files_.truth, {TableFormat::Kind::tsv, columns}, columns, intake_,
               [&](const TableRow& row) {
                 require_id(row.cells[0]);
                 const double count = parse_number(row.cells[3], row.has_decimal_comma);
                 const auto vector_count = std::ranges::count(row.cells[2], '|') + 1;
                 if (count < 0 || count != std::floor(count) || count > vector_count) {
                   throw BadContent("{} vectors cannot count, since the query has {}",
                                    shown(row.cells[3]), vector_count);
                 }
                 const std::span numbers = parse_vectors(row.cells[2], std::lround(count));
                 for (const std::string_view id : ids.of(without_brackets(row.cells[1]))) {
                   if (!id.empty()) truth_.add(names_.size(), item_ids_.add(id));
                 }
                 add_query(row.cells[0], numbers);
               });
  }

  void read_queries() {
    read_vectors(files_.queries, files_.query_ids,
                 [&](std::string_view id, std::span<const float> numbers) {
                   add_query(id, numbers);
                   if (query_ids_.size() < names_.size())
                     throw BadContent("the query id {} is repeated", shown(id));
                 });
    read_lists(
        files_.truth, intake_,
        [&](std::span<const std::string_view> ids) {
          const IdIndex query = query_ids_.find(ids[0]);
          if (query == kNoId) throw BadContent("the query {} has no vector", shown(ids[0]));
          for (const std::string_view id : ids.subspan(1)) truth_.add(query, item_ids_.add(id));
        },
        false);
  }

  void read_exclusions() {
    uint64_t all = 0;
    uint64_t unknown = 0;
    read_lists(
        files_.exclude, intake_,
        [&](std::span<const std::string_view> ids) {
          const IdIndex query = query_ids_.find(ids[0]);
          for (const std::string_view id : ids.subspan(1)) {
            const IdIndex item = item_ids_.find(id);
            ++all;
            query != kNoId&& item < item_count_ ? excluded_.add(query, item) : void(++unknown);
          }
        },
        false);
    if (unknown == 0) return;
    if (unknown == all)
      throw InputError("no line of {} names both a query and an item", files_.exclude[0].string());
    intake_.note(
        fmt::format("{} of {} exclusions name a query or an item that is not there", unknown, all));
  }

  ArrayFolder folder_;
  const EmbeddingFiles& files_;
  Intake& intake_;
  size_t width_ = 0;
  std::vector<float> numbers_;
  Dictionary item_ids_;
  IdIndex item_count_ = 0;
  Dictionary query_ids_;
  std::vector<IdIndex> names_;
  std::vector<uint64_t> vector_ends_;
  NpyWriter query_vectors_ = folder_.writer<float>("query_vectors");
  PairList truth_{folder_, "truth"};
  PairList excluded_{folder_, "excluded"};
};

fs::path prepared_folder(EmbeddingFiles files, const Cache& cache,
                         const Intake::Listener& listener) {
  Paths all;
  std::string stamp;
  for (Paths* patterns : files.inputs()) {
    *patterns = find_files(*patterns);
    all.append_range(*patterns);
    stamp += stamp_of(*patterns) + "\n";
  }
  return cache.folder_for("embeddings", stamp, [&](const fs::path& path) {
    Intake intake(all, listener);
    EmbeddingParser(path, files, intake).run();
  });
}

}  // namespace

Embeddings::Embeddings(const EmbeddingFiles& files, const Cache& cache,
                       const Intake::Listener& listener)
    : folder(prepared_folder(files, cache, listener)),
      item_ids(Vocabulary::read(folder, "item_ids")),
      candidates(folder),
      item_vectors(folder.read<float>("item_vectors")),
      query_ids(Vocabulary::read(folder, "query_ids")),
      query_names(folder.read<IdIndex>("query_names")),
      vector_ends(folder.read<uint64_t>("vector_ends")),
      query_vectors(folder.read<float>("query_vectors")),
      truth(folder, "truth"),
      excluded(folder, "excluded") {
  const std::span facts = folder.read<uint64_t>("facts");
  width = facts[kWidth];
  checksum = facts[kEmbeddingChecksum];
  repeated_truth_items = facts[kRepeats];
}

std::span<const float> Embeddings::vectors_of(size_t query) const {
  const size_t start = query == 0 ? 0 : vector_ends[query - 1];
  return query_vectors.subspan(start, vector_ends[query] - start);
}

}  // namespace troupe
