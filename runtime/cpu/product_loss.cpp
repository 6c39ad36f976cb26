#include <limits>

#include "runtime/cpu/kernel.h"
#include "runtime/cpu/simd/routines.h"

namespace troupe::cpu {
namespace {

/// A block's scores stay in the second-level cache, beside `b` and the sums of its gradient.
constexpr int64_t kBlockScores = 64 * 1024;
/// Whole tiles, and whole pairs.
constexpr int64_t kRowMultiple = 24;

std::vector<int32_t> offsets(int64_t count, int64_t step_words) {
  std::vector<int32_t> bytes(count);
  for (int64_t i = 0; i < count; ++i) bytes[i] = i * step_words * sizeof(float);
  return bytes;
}

/// Takes a block of samples at a time through their scores, the scores' gradient, and both products
/// with that.
class ProductLossKernel {
 public:
  explicit ProductLossKernel(Site& site)
      : team_(site.team()),
        routines_(routines_for(team_.target())),
        dtype_(site.in(0).dtype),
        words_(words_for(team_.target(), dtype_)),
        samples_(site.in(0).rows()),
        classes_(site.in(1).rows()),
        width_(site.in(0).columns()),
        block_rows_(std::min<int64_t>(round_up(ceil_div(kBlockScores, classes_), kRowMultiple),
                                      4 * kRowMultiple)),
        // One vector more keeps a column's numbers in different cache sets.
        class_stride_(round_up(classes_, 2 * routines_.lanes) + routines_.lanes),
        width_stride_(round_up(width_, routines_.lanes)),
        bias_(site.reserve<float>(class_stride_)),
        b_across_(site.reserve<float>(panel_words(width_, classes_))),
        b_down_(site.reserve<float>(panel_words(classes_, width_))),
        a_across_(site.reserve_per_thread<float>(block_rows_ * width_stride_)),
        a_down_(site.reserve_per_thread<float>(panel_words(block_rows_, width_))),
        scores_(
            site.reserve_per_thread<float>((block_rows_ + Product::kSpareRows) * class_stride_)),
        slopes_down_(site.reserve_per_thread<float>(block_rows_ * class_stride_)),
        da_(site.reserve_per_thread<float>((block_rows_ + Product::kSpareRows) * width_stride_)),
        db_(site.reserve_per_thread<float>((classes_ + Product::kSpareRows) * width_stride_)),
        words_in_turn_(offsets(std::max(classes_, width_), 1)),
        a_rows_(offsets(block_rows_, width_stride_)),
        score_rows_(offsets(block_rows_, class_stride_)) {}

  void operator()(const Call& call) const {
    std::fill(std::copy_n(call.in<float>(2), classes_, call.at(bias_)),
              call.at(bias_) + class_stride_, std::numeric_limits<float>::lowest() / 2);
    const Matrix b{call.inputs[1], dtype_, classes_, width_};
    routines_.pack(
        {b, panels(call.at(b_across_), width_, classes_), words_, Direction::across, true});
    routines_.pack({b, panels(call.at(b_down_), classes_, width_), words_, Direction::down});

    const int64_t blocks = ceil_div(samples_, block_rows_);
    const int64_t cost = block_rows_ * classes_;
    team_.share(blocks, cost, [&](Part part) {
      for (int64_t block = part.first; block < part.end; ++block)
        add_block(call, part.index, block * block_rows_, block > part.first);
    });
    float* db = call.at(db_);
    for (int part = 1; part < team_.parts(blocks, cost); ++part) {
      team_.for_each(classes_ * width_stride_,
                     [db, more = call.at(db_, part)](int64_t i) { db[i] += more[i]; });
    }
    routines_.finish({db, width_stride_, {call.outputs[2], dtype_, classes_, width_}});
  }

 private:
  int64_t words_in(int64_t numbers) const { return ceil_div(numbers, numbers_per_word(words_)); }
  Panels panels(float* room, int64_t depth, int64_t columns) const {
    const int64_t width = routines_.panel_width_for(columns, words_);
    return {room, width, words_in(depth) * width};
  }
  int64_t panel_words(int64_t depth, int64_t columns) const {
    return words_in(depth) * round_up(columns, routines_.panel_width);
  }
  static std::span<const int32_t> first(const std::vector<int32_t>& offsets, int64_t count) {
    return std::span(offsets).first(count);
  }

  void add_block(const Call& call, int part, int64_t row, bool accumulates) const {
    const Matrix a = Matrix{call.inputs[0], dtype_, samples_, width_}.some_rows(row, block_rows_);
    float* scores = call.at(scores_, part);
    auto* slopes = reinterpret_cast<std::byte*>(scores);
    routines_.pack({a, {call.at(a_across_, part), width_stride_}, words_, Direction::across});
    routines_.multiply({words_, reinterpret_cast<std::byte*>(call.at(a_across_, part)),
                        first(a_rows_, a.rows), first(words_in_turn_, words_in(width_)),
                        panels(call.at(b_across_), width_, classes_), classes_, scores,
                        class_stride_});
    for (int64_t n = 0; n < a.rows; ++n) {
      call.out<float>(0)[row + n] =
          routines_.soften({words_, scores + n * class_stride_, call.at(bias_), classes_,
                            call.in<int32_t>(3)[row + n], call.in<float>(4)[row + n]});
    }

    routines_.multiply(
        {words_, slopes, first(score_rows_, a.rows), first(words_in_turn_, words_in(classes_)),
         panels(call.at(b_down_), classes_, width_), width_, call.at(da_, part), width_stride_});
    routines_.finish({call.at(da_, part), width_stride_,
                      Matrix{call.outputs[1], dtype_, samples_, width_}.some_rows(row, a.rows)});

    // The slopes' transpose is the same words, with the roles of the two offsets swapped.
    if (words_ == Words::pairs) {
      const Matrix across{slopes, DType::bf16, a.rows, classes_, 2 * class_stride_};
      routines_.pack(
          {across, {call.at(slopes_down_, part), class_stride_}, words_, Direction::down});
      slopes = reinterpret_cast<std::byte*>(call.at(slopes_down_, part));
    }
    const Panels a_down = panels(call.at(a_down_, part), a.rows, width_);
    routines_.pack({a, a_down, words_, Direction::down});
    routines_.multiply({words_, slopes, first(words_in_turn_, classes_),
                        first(score_rows_, words_in(a.rows)), a_down, width_, call.at(db_, part),
                        width_stride_, accumulates});
  }

  Team team_;
  Routines routines_;
  DType dtype_;
  Words words_;
  int64_t samples_;
  int64_t classes_;
  int64_t width_;
  int64_t block_rows_;
  int64_t class_stride_;  ///< These two are in words.
  int64_t width_stride_;
  Scratch<float> bias_;
  Scratch<float> b_across_;  ///< The names say in which direction a factor is summed over.
  Scratch<float> b_down_;
  Scratch<float> a_across_;
  Scratch<float> a_down_;
  Scratch<float> scores_;
  Scratch<float> slopes_down_;
  Scratch<float> da_;
  Scratch<float> db_;
  std::vector<int32_t> words_in_turn_;
  std::vector<int32_t> a_rows_;
  std::vector<int32_t> score_rows_;
};

}  // namespace

Kernel plan(const ProductLoss& /*op*/, Site& site) { return ProductLossKernel(site); }

}  // namespace troupe::cpu
