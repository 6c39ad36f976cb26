#include <optional>

#include "runtime/cpu/list_room.h"
#include "runtime/cpu/padded_image.h"
#include "runtime/cpu/window_runs.h"

namespace troupe::cpu {
namespace {

/// So many positions are convolved densely at a time, and pooled while still in the cache.
constexpr int64_t kBlockPositions = 96;
/// Lists do not pay for a window whose rows have fewer numbers.
constexpr int64_t kShortestListedRow = 48;

/// What both ways to convolve know.
struct Problem {
  Problem(const PooledConv& op, const Site& site)
      : window(op.window),
        routines(routines_for(site.team().target())),
        dtype(site.in(0).dtype),
        words(words_for(site.team().target(), dtype)),
        x(Images::of(site.in(0))),
        filters(site.out(0).columns()),
        panel_width(routines.panel_width_for(filters, words)),
        sums_stride(routines.padded(filters, words)) {
    const Images y = Images::of(site.out(0));
    const auto [down, across] = op.pool;
    for (int pixel = 0; pixel < y.pixels(); ++pixel) {
      for (int cell = 0; cell < op.pool.cells(); ++cell) {
        positions.push_back({down.source(pixel / y.width, cell / across.size),
                             across.source(pixel % y.width, cell % across.size),
                             std::ssize(positions) * sums_stride});
      }
    }
  }

  int64_t row_size() const { return window.columns.size * x.channels; }
  int64_t panels() const { return ceil_div(filters, panel_width); }
  /// The weights of one row of the window.
  Matrix weights(const Call& call, int64_t row) const {
    const Matrix all{call.inputs[1], dtype, window.rows.size * row_size(), filters};
    return all.some_rows(row * row_size(), row_size());
  }

  Window window;
  Routines routines;
  DType dtype;
  Words words;
  Images x;
  int64_t filters;
  int64_t panel_width;
  int64_t sums_stride;
  std::vector<Position> positions;  ///< Those that the pool covers, window by window.
};

class DenseConv {
 public:
  DenseConv(const Problem& p, Site& site)
      : row_words_(ceil_div(p.row_size(), numbers_per_word(p.words))),
        padded_(p.x, p.window, p.words),
        weights_(site.reserve<float>(p.window.rows.size * row_words_ * p.panel_width, p.panels())),
        image_(site.reserve_per_thread<float>(padded_.words())) {
    for (const Position& position : p.positions) {
      position_offsets_.push_back(padded_.offset(position.row * p.window.rows.stride,
                                                 position.column * p.window.columns.stride));
    }
    for (int64_t k = 0; k < p.window.rows.size * row_words_; ++k) {
      depth_offsets_.push_back(padded_.offset(k / row_words_, 0) + k % row_words_ * sizeof(float));
    }
  }

  /// Each row of the window starts a new word.
  void pack_weights(const Problem& p, const Call& call, int64_t row) const {
    p.routines.pack({p.weights(call, row), panels(p, call).from_row(row * row_words_), p.words});
  }

  void clear_padding(const Call& call, int part) const {
    std::fill_n(call.at(image_, part), padded_.words(), 0.0F);
  }

  void load_image(const Problem& p, const Call& call, int part, int64_t n) const {
    const Matrix x{call.inputs[0], p.dtype, p.x.count * p.x.height, p.x.row_size()};
    padded_.fill(p.routines, x, n, call.at(image_, part));
  }

  /// Convolves `count` positions of the loaded image.
  void convolve(const Problem& p, const Call& call, int part, int64_t first, int64_t count,
                float* sums) const {
    p.routines.multiply({p.words, reinterpret_cast<const std::byte*>(call.at(image_, part)),
                         std::span(position_offsets_).subspan(first, count), depth_offsets_,
                         panels(p, call), p.filters, sums, p.sums_stride});
  }

 private:
  Panels panels(const Problem& p, const Call& call) const {
    return {call.at(weights_), p.panel_width, weights_.stride()};
  }

  int64_t row_words_;  ///< In one row of the window.
  PaddedImage padded_;
  Scratch<float> weights_;
  Scratch<float> image_;
  std::vector<int32_t> position_offsets_;
  std::vector<int32_t> depth_offsets_;
};

class SparseConv {
 public:
  static bool can_pay(const Problem& p) {
    return p.row_size() >= kShortestListedRow && cached_cells(p) > 0;
  }

  SparseConv(const Problem& p, Site& site)
      : weights_(site.reserve<float>(p.window.rows.size * p.row_size() * row_words(p), p.panels())),
        lists_(site, p.words, p.x.pixels(), p.x.image_size()),
        runs_(window_runs(p.window, p.x, p.positions, step(p), cached_cells(p))) {}

  void pack_weights(const Problem& p, const Call& call, int64_t row) const {
    const Panels panels{call.at(weights_), row_words(p), weights_.stride()};
    p.routines.pack(
        {p.weights(call, row), panels.from_row(row * p.row_size()), p.words, Direction::across});
  }

  /// Convolves a whole image, or declines if dense tiles would be quicker.
  bool convolve(const Problem& p, const Call& call, int part, int64_t n, float* sums) const {
    const Lists lists = lists_.at(call, part);
    const Matrix x{call.inputs[0], p.dtype, p.x.count * p.x.pixels(), p.x.channels};
    p.routines.list_rows({x.some_rows(n * p.x.pixels(), p.x.pixels()), step(p)}, lists);
    int64_t visits = 0;
    for (const Run& run : runs_)
      visits += lists.starts[run.end_list] - lists.starts[run.first_list];
    const int64_t all = std::ssize(p.positions) * p.window.rows.size * p.row_size();
    if (!p.routines.prefers_sparse(visits, all, p.panel_width, p.words)) return false;

    std::fill_n(sums, p.positions.size() * p.sums_stride, 0.0F);
    for (int64_t first = 0; first < p.filters; first += p.panel_width) {
      p.routines.multiply_sparse({lists, runs_, call.at(weights_, first / p.panel_width),
                                  std::min(p.panel_width, p.filters - first), sums + first, true});
    }
    return true;
  }

 private:
  static int64_t row_words(const Problem& p) { return p.panel_width / numbers_per_word(p.words); }
  static int32_t step(const Problem& p) { return row_words(p) * sizeof(float); }
  static int64_t cached_cells(const Problem& p) {
    return p.routines.cached_bytes / (step(p) * p.x.channels);
  }

  Scratch<float> weights_;
  ListRoom lists_;
  std::vector<Run> runs_;
};

/// Convolves image by image: through lists if enough of it is zero, else in dense tiles.
class PooledConvKernel {
 public:
  PooledConvKernel(const PooledConv& op, Site& site)
      : team_(site.team()),
        problem_(op, site),
        pixels_(Images::of(site.out(0)).pixels()),
        cells_(op.pool.cells()),
        rectifies_(op.activation == Activation::relu),
        sums_(site.reserve_per_thread<float>((pixels_ * cells_ + Product::kSpareRows) *
                                             problem_.sums_stride)),
        dense_(problem_, site) {
    if (SparseConv::can_pay(problem_)) sparse_.emplace(problem_, site);
  }

  void operator()(const Call& call) const {
    const int64_t row_weights = problem_.row_size() * problem_.filters;
    team_.share(problem_.window.rows.size, row_weights, [&](Part part) {
      for (int64_t row = part.first; row < part.end; ++row) {
        dense_.pack_weights(problem_, call, row);
        if (sparse_) sparse_->pack_weights(problem_, call, row);
      }
    });
    team_.share(problem_.x.count, pixels_ * row_weights, [&](Part part) {
      dense_.clear_padding(call, part.index);
      for (int64_t n = part.first; n < part.end; ++n) compute_image(call, part.index, n);
    });
  }

 private:
  void compute_image(const Call& call, int part, int64_t n) const {
    float* sums = call.at(sums_, part);
    if (sparse_ && sparse_->convolve(problem_, call, part, n, sums)) {
      return pool(call, sums, n * pixels_, pixels_);
    }
    dense_.load_image(problem_, call, part, n);
    const int64_t block = ceil_div(kBlockPositions, cells_);
    for (int64_t first = 0; first < pixels_; first += block) {
      const int64_t count = std::min(block, pixels_ - first);
      dense_.convolve(problem_, call, part, first * cells_, count * cells_, sums);
      pool(call, sums, n * pixels_ + first, count);
    }
  }

  /// Turns the sums into `count` pooled pixels, from the batch's `first`.
  void pool(const Call& call, const float* sums, int64_t first, int64_t count) const {
    const Matrix y{call.outputs[0], problem_.dtype, problem_.x.count * pixels_, problem_.filters};
    problem_.routines.finish({sums, problem_.sums_stride, y.some_rows(first, count), call.bias(),
                              rectifies_, cells_, call.out<uint8_t>(1) + first * y.columns});
  }

  Team team_;
  Problem problem_;
  int64_t pixels_;  ///< Of a pooled image.
  int cells_;       ///< Of the pool's window.
  bool rectifies_;
  Scratch<float> sums_;
  DenseConv dense_;
  std::optional<SparseConv> sparse_;
};

}  // namespace

Kernel plan(const PooledConv& op, Site& site) { return PooledConvKernel(op, site); }

}  // namespace troupe::cpu
