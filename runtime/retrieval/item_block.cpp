#include "runtime/retrieval/item_block.h"

#include <cmath>

#include "runtime/core/arithmetic.h"
#include "runtime/core/prefetch.h"
#include "runtime/cpu/short_loops.h"

namespace troupe {
namespace {

using cpu::sum_of;

/// Added to lengths, so that the margin also covers numbers that the sieve flushes to zero.
constexpr double kLeastLength = 1e-15;
/// Under `l2`, a query nearer to the centre than this share of the radius is scaled as if it were
/// that far, which keeps its numbers in range.
constexpr double kLeastReach = 1e-6;

double square(double number) { return number * number; }

double length_of(const float* vector, size_t width) {
  return std::sqrt(sum_of(width, [=](size_t i) { return square(vector[i]); }));
}

double inverse_or_zero(double number) { return number > 0 ? 1 / number : 0; }

}  // namespace

size_t ItemBlock::size_for(size_t width) {
  constexpr size_t kMostItems = size_t{1} << 18U;
  constexpr size_t kMostNumbers = size_t{1} << 24U;
  return round_up(std::min(kMostItems, kMostNumbers / width), Sieve::kAlignment);
}

ItemBlock::ItemBlock(Backend& backend, Similarity similarity, uint32_t first_item, Vectors vectors)
    : similarity_(similarity),
      first_item_(first_item),
      vectors_(std::move(vectors)),
      factors_(vectors_.rows.size(), 1),
      centre_(width()),
      lengths_(vectors_.rows.size()) {
  constexpr size_t kItemsAtOnce = 8 * Sieve::kAlignment;
  sieve_ = backend.make_sieve(lengths_.size(), width());
  cpu::run_vectorized(target_, [&] { find_centre(); });
  std::vector<float> sifted;
  for (size_t index = 0; index * kItemsAtOnce < lengths_.size(); ++index) {
    const Range part = part_of({0, lengths_.size()}, index, kItemsAtOnce);
    sifted.resize(part.count * (width() + Sieve::kExtraColumns));
    cpu::run_vectorized(target_, [&] { write_for_sieve(part, sifted.data()); });
    sieve_->set_items(part.first, sifted);
  }
}

/// Rounding errors grow with length, and embeddings often lie far from the origin.
void ItemBlock::find_centre() {
  const size_t count = factors_.size();
  double longest = 0;
  for (size_t item = 0; item < count; ++item) {
    const float* vector = vector_of(item);
    const double length = length_of(vector, width());
    if (similarity_ == Similarity::cosine) factors_[item] = inverse_or_zero(length);
    longest = std::max(longest, length * factors_[item]);
    const double share = factors_[item] / count;
    double* centre = centre_.data();
    for (size_t i = 0, end = width(); i < end; ++i) centre[i] += vector[i] * share;
  }
  radius_ = longest > 0 ? 2 * longest : 1;
}

void ItemBlock::write_for_sieve(Range items, float* sifted) {
  const size_t end = width();
  const double* centre = centre_.data();
  const double scale = 1 / radius_;
  const double usual_rounding = sieve_->rounding().usual;
  for (size_t item = items.first; item < items.end();
       ++item, sifted += end + Sieve::kExtraColumns) {
    const double squares =
        sum_of(end, [=, vector = vector_of(item), factor = factors_[item]](size_t i) {
          const double number = (vector[i] * factor - centre[i]) * scale;
          sifted[i] = static_cast<float>(number);
          return square(number);
        });
    const double length =
        std::max(std::sqrt(squares), sieve_->rounding_of({sifted, end}) / usual_rounding);
    sifted[end] = lengths_[item] = static_cast<float>(length + kLeastLength);
    sifted[end + 1] = static_cast<float>(squares);
  }
}

ItemBlock::Aim ItemBlock::aim(const float* query, float* sifted) const {
  const size_t end = width();
  const double* centre = centre_.data();
  const bool is_l2 = similarity_ == Similarity::l2;
  const auto shifted = [=](size_t i) { return query[i] - (is_l2 ? centre[i] : 0); };
  const double squares = sum_of(end, [=](size_t i) { return square(shifted(i)); });
  const double length = std::sqrt(squares);
  const double reach = is_l2 ? std::max(length, kLeastReach * radius_) : length;
  const double scale = inverse_or_zero(reach);
  for (size_t i = 0; i < end; ++i) sifted[i] = static_cast<float>(shifted(i) * scale);

  // q.x - q'.x' = (q - q').x + q'.(x - x'), which Cauchy and Schwarz bound by lengths. Each
  // addition errs by one rounding of f32 more, and the margins' own products err too.
  const Sieve::Rounding rounding = sieve_->rounding();
  const double moved = sieve_->rounding_of({sifted, end});
  const double f32_error = (end + 16) * 0x1p-22;
  const double growth = 1 + 4 * (rounding.extras + f32_error);
  const double margin = (moved + (1 + moved) * rounding.usual + f32_error) * growth;
  Aim aim{.length_margin = static_cast<float>(reach > 0 ? margin : 0)};
  double square_weight = 0;
  if (is_l2) {
    aim.offset = -squares;
    aim.unit = 2 * reach * radius_;
    square_weight = square(radius_) / aim.unit;
    aim.square_margin = static_cast<float>((rounding.extras + f32_error) * growth * square_weight);
  } else if (length > 0) {
    if (similarity_ == Similarity::cosine) aim.query_factor = scale;
    aim.offset = aim.query_factor * sum_of(end, [=](size_t i) { return query[i] * centre[i]; });
    aim.unit = aim.query_factor * reach * radius_;
  }
  sifted[end] = aim.length_margin;
  sifted[end + 1] = static_cast<float>(aim.square_margin - square_weight);
  return aim;
}

void ItemBlock::score(const float* query, const Aim& aim, std::span<Match> matches) const {
  constexpr size_t kLead = 12;
  const bool is_cosine = similarity_ == Similarity::cosine;
  for (const Match& match : matches) {
    prefetch(&vectors_.rows[match.item - first_item_]);
    if (is_cosine) prefetch(&factors_[match.item - first_item_]);
  }
  cpu::run_vectorized(target_, [=, this, end = width()] {
    for (size_t next = 0; next < matches.size() + kLead; ++next) {
      if (next < matches.size())
        prefetch(vector_of(matches[next].item - first_item_), end * sizeof(float));
      if (next < kLead) continue;
      Match& match = matches[next - kLead];
      const size_t index = match.item - first_item_;
      const float* item = vector_of(index);
      match.score = similarity_ == Similarity::l2
                        ? -sum_of(end, [=](size_t i) { return square(double{query[i]} - item[i]); })
                        : sum_of(end, [=](size_t i) { return double{query[i]} * item[i]; }) *
                              (is_cosine ? factors_[index] * aim.query_factor : 1);
    }
  });
}

}  // namespace troupe
