#include "runtime/cpu/list_room.h"
#include "runtime/cpu/window_runs.h"

namespace troupe::cpu {
namespace {

/// Visits only the winners whose gradient is not zero. Each of them reaches a column of pixels as
/// high as the window. The sums are kept column by column, so that this is one long stretch, and
/// across the image it is a convolution with mirrored weights. The stride must be 1.
class InputGradKernel {
 public:
  InputGradKernel(const PooledConvInputGrad& op, Site& site)
      : op_(op),
        team_(site.team()),
        routines_(routines_for(team_.target())),
        dtype_(site.in(0).dtype),
        words_(words_for(team_.target(), dtype_)),
        dy_(Images::of(site.in(0))),
        dx_(Images::of(site.out(0))),
        stretch_(op.window.rows.size * dx_.channels),
        // Packing ends each cell's channels with a whole vector.
        row_words_(routines_.padded(
                       stretch_ - dx_.channels + routines_.padded(dx_.channels, words_), words_) /
                   numbers_per_word(words_)),
        column_sums_((op.window.rows.pad_before + dx_.height + op.window.rows.pad_after) *
                     dx_.channels),
        weights_(site.reserve<float>(op.window.columns.size * dy_.channels * row_words_)),
        lists_(site, words_, dy_.pixels() * op.pool.cells(), dy_.image_size()),
        sums_(site.reserve_per_thread<float>(sums_size())) {
    const Images unpooled{1, dy_.height * op.pool.rows.size, dy_.width * op.pool.columns.size,
                          dy_.channels};
    std::vector<Position> positions;
    for (int row = 0; row < unpooled.height; ++row) {
      for (int column = 0; column < dx_.width; ++column) {
        positions.push_back({row, column, column * column_sums_ + row * dx_.channels});
      }
    }
    const Slide& across = op.window.columns;
    const Slide mirrored{across.size, 1, across.size - 1 - across.pad_before};
    runs_ = window_runs({{}, mirrored}, unpooled, positions, step(), across.size);
  }

  void operator()(const Call& call) const {
    team_.share(op_.window.columns.size, stretch_ * dy_.channels, [&](Part part) {
      for (int64_t column = part.first; column < part.end; ++column) pack_weights(call, column);
    });
    team_.share(dy_.count, dy_.image_size() * op_.window.cells(), [&](Part part) {
      for (int64_t n = part.first; n < part.end; ++n) compute_image(call, part.index, n);
    });
  }

 private:
  int32_t step() const { return static_cast<int32_t>(row_words_ * sizeof(float)); }
  int64_t sums_size() const { return dx_.width * column_sums_ + 2 * kMostLanes; }

  /// Turns one column of the window into a row for each filter: [window rows, channels].
  void pack_weights(const Call& call, int64_t column) const {
    const int64_t across = op_.window.columns.size;
    const Matrix weights{call.inputs[1], dtype_, op_.window.cells() * dx_.channels, dy_.channels};
    float* to = call.at(weights_) + (across - 1 - column) * dy_.channels * row_words_;
    std::fill_n(to, dy_.channels * row_words_, 0.0F);
    for (int64_t row = 0; row < op_.window.rows.size; ++row) {
      routines_.pack({weights.some_rows((row * across + column) * dx_.channels, dx_.channels),
                      {past_bytes(to, row * dx_.channels * number_bytes(words_)), row_words_},
                      words_,
                      Direction::down,
                      true});
    }
  }

  void compute_image(const Call& call, int part, int64_t n) const {
    const Matrix dy{call.inputs[0], dtype_, dy_.count * dy_.pixels(), dy_.channels};
    const Lists lists = lists_.at(call, part);
    routines_.list_by_pixel(
        {dy.some_rows(n * dy_.pixels(), dy_.pixels()), call.in<uint8_t>(2) + n * dy_.image_size(),
         dy_.width, op_.pool.rows.size, op_.pool.columns.size, step()},
        lists);
    float* sums = call.at(sums_, part);
    std::fill_n(sums, sums_size(), 0.0F);
    routines_.multiply_sparse({lists, runs_, call.at(weights_), stretch_, sums, true});

    const Matrix dx{call.outputs[0], dtype_, dx_.count * dx_.height, dx_.row_size()};
    const float* inside = sums + op_.window.rows.pad_before * dx_.channels;
    for (int64_t column = 0; column < dx_.width; ++column) {
      routines_.finish({inside + column * column_sums_, dx_.channels,
                        dx.block(n * dx_.height, column * dx_.channels, dx_.height, dx_.channels)});
    }
  }

  PooledConvInputGrad op_;
  Team team_;
  Routines routines_;
  DType dtype_;
  Words words_;
  Images dy_;
  Images dx_;
  int64_t stretch_;      ///< How many sums one winner reaches.
  int64_t row_words_;    ///< Of the packed weights.
  int64_t column_sums_;  ///< In one column of the image, with its padding.
  Scratch<float> weights_;
  ListRoom lists_;
  Scratch<float> sums_;
  std::vector<Run> runs_;
};

}  // namespace

Kernel plan(const PooledConvInputGrad& op, Site& site) { return InputGradKernel(op, site); }

}  // namespace troupe::cpu
