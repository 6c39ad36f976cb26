#pragma once

#include <vector>

#include "runtime/cpu/target.h"
#include "runtime/graph/backend.h"

namespace troupe {

enum class Similarity : uint8_t { inner_product, l2, cosine };

/// An item that a search has found. A higher score is better, so under `l2` it is the negative of
/// the squared distance.
struct Match {
  double score = 0;
  uint32_t item = 0;

  /// Ties go to the earlier item.
  bool beats(const Match& other) const {
    return score != other.score ? score > other.score : item < other.item;
  }
};

/// Consecutive items of a search, ready for a back end's sieve.
///
/// The sieve sees each item less the block's centre, scaled to at most unit length, and followed by
/// its length and its squared length. A query's last two numbers make those add the most that the
/// sieve's rounding can take away. So the sieve's score is an upper bound, and no match is lost.
class ItemBlock {
 public:
  struct Vectors {
    size_t width = 0;
    Buffer numbers;              ///< f32 rows.
    std::vector<uint32_t> rows;  ///< Each item's.
  };
  /// How many items of this width a block should have.
  static size_t size_for(size_t width);

  ItemBlock(Backend& backend, Similarity similarity, uint32_t first_item, Vectors vectors);

  Range items() const { return {first_item_, vectors_.rows.size()}; }
  size_t width() const { return vectors_.width; }
  Sieve& sieve() const { return *sieve_; }

  /// How one query's true scores relate to the sieve's.
  struct Aim {
    double offset = 0;  ///< A true score is offset + unit * the sieve's, but for its margin.
    double unit = 1;
    double query_factor = 1;
    float length_margin = 0;
    float square_margin = 0;
  };
  /// Writes the query as the sieve needs it.
  Aim aim(const float* query, float* sifted) const;

  /// What the true score of a pass is at least, in the sieve's units.
  float lower_bound(const Aim& aim, Sieve::Pass pass) const {
    const float length = lengths_[pass.item];
    return pass.score - 2 * length * (aim.length_margin + aim.square_margin * length);
  }
  /// Scores these of the block's items in double precision, with the same bits on every CPU.
  void score(const float* query, const Aim& aim, std::span<Match> matches) const;

 private:
  const float* vector_of(size_t index) const {
    return vectors_.numbers.as<const float>().data() + vectors_.rows[index] * width();
  }
  void find_centre();
  void write_for_sieve(Range items, float* sifted);

  cpu::Target target_ = cpu::best_target();
  Similarity similarity_;
  uint32_t first_item_;
  Vectors vectors_;
  std::vector<double> factors_;  ///< For each item: 1, or under `cosine` 1 / its length.
  std::vector<double> centre_;
  double radius_ = 0;
  std::vector<float> lengths_;  ///< Longer for an item that the sieve rounds more than usual.
  std::unique_ptr<Sieve> sieve_;
};

}  // namespace troupe
