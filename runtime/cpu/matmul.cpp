#include <optional>

#include "runtime/cpu/list_room.h"
#include "runtime/cpu/thin_product.h"

namespace troupe::cpu {
namespace {

/// A block's sums stay in the second-level cache.
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockSums = 112 * 1024;
/// In words. A panel of this depth stays in the first-level cache.
constexpr int64_t kBlockDepth = 128;
/// If this many rows of a block are dense, the rest is not worth listing.
constexpr int64_t kTrialRows = 24;

/// A factor as it is stored. Its breadth is the axis that is not summed over.
struct Factor {
  Matrix matrix;
  Direction depth;

  Matrix block(int64_t across, int64_t breadth, int64_t deep, int64_t thickness) const {
    return depth == Direction::across ? matrix.block(across, deep, breadth, thickness)
                                      : matrix.block(deep, across, thickness, breadth);
  }
};

/// How a product is cut into blocks of its result, which threads share, and into layers of depth.
struct Cuts {
  Cuts(const Site& site, const Routines& routines, Words words)
      : rows(site.out(0).rows()),
        columns(site.out(0).columns()),
        depth(site.in(0).size() / rows),
        panel_width(routines.panel_width_for(columns, words)),
        layer_words(round_up(block_size(ceil_div(depth, numbers_per_word(words)), kBlockDepth),
                             routines.lanes)),
        layer_depth(layer_words * numbers_per_word(words)),
        block_rows(block_size(rows, kBlockRows)) {
    const int64_t threads = site.team().size();
    const int64_t panels = ceil_div(columns, panel_width);
    const int64_t limit = is_layered() ? kBlockSums / (block_rows * panel_width) : panels;
    // Cutting the longer side makes threads pack less of the same data.
    const int64_t cuts = ceil_div(panels, limit);
    const bool cuts_columns = columns > rows && panels >= threads;
    block_panels = ceil_div(panels, cuts_columns ? round_up(cuts, threads) : cuts);
    if (!cuts_columns) block_rows = ceil_div(rows, round_up(ceil_div(rows, kBlockRows), threads));
  }

  bool is_layered() const { return depth > layer_depth; }
  int64_t block_columns() const { return block_panels * panel_width; }
  int64_t panel_sums() const { return (block_rows + Product::kSpareRows) * panel_width; }

  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t panel_width;
  int64_t layer_words;
  int64_t layer_depth;
  int64_t block_rows;
  int64_t block_panels = 0;
};

/// Packs `b` a panel at a time, straight into the cache, and fetches the next one meanwhile: no
/// weights are reordered through main memory. Where `a` is mostly zeros, only the rest is visited.
class MatMulKernel {
 public:
  MatMulKernel(const MatMul& op, Site& site)
      : op_(op),
        team_(site.team()),
        routines_(routines_for(team_.target())),
        dtype_(site.out(0).dtype),
        words_(words_for(team_.target(), dtype_)),
        cuts_(site, routines_, words_),
        a_width_(cuts_.layer_words + routines_.lanes),
        a_(site.reserve_per_thread<float>(cuts_.block_rows * a_width_)),
        lists_(site, words_, cuts_.block_rows, cuts_.block_rows * cuts_.layer_depth),
        b_(site.reserve_per_thread<float>(cuts_.layer_words * cuts_.panel_width)),
        sums_(site.reserve_per_thread<float>(cuts_.panel_sums() *
                                             (cuts_.is_layered() ? cuts_.block_panels : 1))) {
    for (int32_t k = 0; k < cuts_.layer_words; ++k) depth_offsets_.push_back(k * sizeof(float));
    for (int32_t row = 0; row < cuts_.block_rows; ++row) {
      row_offsets_.push_back(row * a_width_ * sizeof(float));
      runs_.push_back({row, row + 1,
                       static_cast<int32_t>(-row * a_width_ * cuts_.panel_width * sizeof(float)),
                       static_cast<int32_t>(row * cuts_.panel_width)});
    }
  }

  void operator()(const Call& call) const {
    const int64_t across = ceil_div(cuts_.columns, cuts_.block_columns());
    const int64_t blocks = ceil_div(cuts_.rows, cuts_.block_rows) * across;
    const int64_t cost = cuts_.block_rows * cuts_.block_panels * cuts_.depth;
    team_.share(blocks, cost, [&](Part part) {
      for (int64_t i = part.first; i < part.end; ++i) {
        const int64_t row = i / across * cuts_.block_rows;
        const int64_t column = i % across * cuts_.block_columns();
        for (int64_t k = 0; k < cuts_.depth; k += cuts_.layer_depth) {
          add_layer(call, part.index, row, column, k);
        }
      }
    });
  }

 private:
  /// A layer of `a`, as words, and as lists too if those are quicker.
  struct Layer {
    Matrix words;
    std::optional<Lists> lists;
    bool is_first = false;
  };

  Factor factor(std::byte* data, int64_t breadth, bool depth_runs_across) const {
    if (depth_runs_across) return {{data, dtype_, breadth, cuts_.depth}, Direction::across};
    return {{data, dtype_, cuts_.depth, breadth}, Direction::down};
  }

  Layer prepare_a(const Call& call, int part, int64_t row, int64_t k) const {
    const Factor a = factor(call.inputs[0], cuts_.rows, !op_.transpose_a);
    routines_.pack({a.block(row, cuts_.block_rows, k, cuts_.layer_depth),
                    {call.at(a_, part), a_width_},
                    words_,
                    a.depth,
                    op_.transpose_a});
    const int64_t per_word = numbers_per_word(words_);
    const int64_t rows = std::min(cuts_.block_rows, cuts_.rows - row);
    const int64_t depth = std::min(cuts_.layer_depth, cuts_.depth - k);
    Layer layer{
        word_matrix(call.at(a_, part), rows, ceil_div(depth, per_word), a_width_), {}, k == 0};
    // Making lists takes about as long as using them once.
    if (cuts_.block_panels == 1) return layer;

    const Lists lists = lists_.at(call, part);
    const DType packed = words_ == Words::pairs ? DType::bf16 : DType::f32;
    const auto has_few_numbers = [&](int64_t some_rows) {
      routines_.list_rows({{layer.words.data, packed, some_rows, depth, a_width_ * per_word},
                           static_cast<int32_t>(cuts_.panel_width * number_bytes(words_))},
                          lists);
      return routines_.prefers_sparse(lists.starts[some_rows], some_rows * depth, cuts_.panel_width,
                                      words_);
    };
    const bool is_promising = rows < 4 * kTrialRows || has_few_numbers(kTrialRows);
    if (is_promising && has_few_numbers(rows)) layer.lists = lists;
    return layer;
  }

  /// The next layer of a block, or else the first of the block below.
  Matrix a_after(const Call& call, int64_t row, int64_t k) const {
    const Factor a = factor(call.inputs[0], cuts_.rows, !op_.transpose_a);
    if (k + cuts_.layer_depth < cuts_.depth)
      return a.block(row, cuts_.block_rows, k + cuts_.layer_depth, cuts_.layer_depth);
    if (row + cuts_.block_rows >= cuts_.rows) return {};
    return a.block(row + cuts_.block_rows, cuts_.block_rows, 0, cuts_.layer_depth);
  }

  /// Adds the product of `a` and one panel's worth of `b` to the sums.
  void add_panel(const Layer& a, const Matrix& b, float* room, float* sums, const Matrix& upcoming,
                 const Matrix& next_a) const {
    const int64_t width = cuts_.panel_width;
    const int64_t columns = op_.transpose_b ? b.rows : b.columns;
    // Tiles want pairs along the depth; lists want plain rows.
    const Panels panel{room, a.lists ? width / numbers_per_word(words_) : width};
    const bool pairs_down = a.lists.has_value() == op_.transpose_b;
    routines_.pack(
        {b, panel, words_, pairs_down ? Direction::down : Direction::across, op_.transpose_b});
    if (a.lists) {
      routines_.multiply_sparse({*a.lists, std::span(runs_).first(a.words.rows), room, columns,
                                 sums, !a.is_first, upcoming});
    } else {
      routines_.multiply({words_, a.words.data, std::span(row_offsets_).first(a.words.rows),
                          std::span(depth_offsets_).first(a.words.columns), panel, columns, sums,
                          width, !a.is_first, upcoming, next_a});
    }
  }

  /// Adds the layer from depth `k` to the block at (row, column). The last layer finishes it.
  void add_layer(const Call& call, int part, int64_t row, int64_t column, int64_t k) const {
    const int64_t width = cuts_.panel_width;
    const int64_t end = std::min(column + cuts_.block_columns(), cuts_.columns);
    const int64_t next_k = k + cuts_.layer_depth;
    const Layer a = prepare_a(call, part, row, k);
    const Factor b = factor(call.inputs[1], cuts_.columns, op_.transpose_b);
    const auto panel = [&](int64_t first, int64_t deep) {
      return b.block(first, width, deep, cuts_.layer_depth);
    };
    const Matrix result{call.outputs[0], dtype_, cuts_.rows, cuts_.columns};

    float* sums = call.at(sums_, part);
    for (int64_t first = column; first < end; first += width) {
      const Matrix y = result.block(row, first, a.words.rows, width);
      // Of `b` and the result, the larger is the likelier to miss the cache.
      Matrix upcoming = y;
      if (first + width >= end) {
        if (next_k < cuts_.depth) upcoming = panel(column, next_k);
      } else if (a.words.rows <= cuts_.depth) {
        upcoming = panel(first + width, k);
      }
      add_panel(a, panel(first, k), call.at(b_, part), sums, upcoming,
                first + width >= end ? a_after(call, row, k) : Matrix{});
      if (next_k >= cuts_.depth) {
        routines_.finish({sums, width, y, call.bias() != nullptr ? call.bias() + first : nullptr,
                          op_.activation == Activation::relu});
      }
      if (cuts_.is_layered()) sums += cuts_.panel_sums();
    }
  }

  MatMul op_;
  Team team_;
  Routines routines_;
  DType dtype_;
  Words words_;
  Cuts cuts_;
  int64_t a_width_;  ///< Padded, so that rows fall into different cache sets.
  Scratch<float> a_;
  ListRoom lists_;
  Scratch<float> b_;
  Scratch<float> sums_;
  std::vector<int32_t> row_offsets_;
  std::vector<int32_t> depth_offsets_;
  std::vector<Run> runs_;
};

}  // namespace

Kernel plan(const MatMul& op, Site& site) {
  if (Kernel thin = plan_thin_product(op, site)) return thin;
  return MatMulKernel(op, site);
}

}  // namespace troupe::cpu
