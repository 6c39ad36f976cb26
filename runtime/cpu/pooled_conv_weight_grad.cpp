#include "runtime/cpu/list_room.h"
#include "runtime/cpu/window_layout.h"

namespace troupe::cpu {
namespace {

/// Images are taken in groups with about this many pooled pixels, to make the lists long.
constexpr int64_t kGroupPixels = 128;

/// Each filter's gradient is a sum of the windows under its live winners. Threads take different
/// images, and their sums are added at the end, in order.
class WeightGradKernel {
 public:
  WeightGradKernel(const PooledConvWeightGrad& op, Site& site)
      : op_(op),
        team_(site.team()),
        routines_(routines_for(team_.target())),
        dtype_(site.in(0).dtype),
        x_(Images::of(site.in(0))),
        dy_(Images::of(site.in(1))),
        words_(words_for(team_.target(), dtype_)),
        layout_(x_, op.window, words_, dy_.width * op.pool.columns.size),
        group_(std::clamp<int64_t>(kGroupPixels / dy_.pixels(), 1, x_.count)),
        pixel_stride_(round_up(group_ * dy_.pixels(), routines_.lanes)),
        segment_stride_(routines_.padded(layout_.segment_size(), words_)),
        filter_stride_(round_up(dy_.channels, routines_.lanes)),
        images_(site.reserve_per_thread<float>(group_ * layout_.words())),
        dy_by_filter_(site.reserve_per_thread<float>(dy_.channels * pixel_stride_)),
        winners_by_filter_(site.reserve_per_thread<float>(dy_.channels * pixel_stride_)),
        lists_(site, words_, dy_.channels, group_ * dy_.image_size()),
        sums_(site.reserve_per_thread<float>(layout_.segments() * segment_sums())),
        transposed_(site.reserve_per_thread<float>(layout_.segment_size() * filter_stride_)),
        pixel_offsets_(pixel_stride_) {
    for (int64_t i = 0; i < group_ * dy_.pixels(); ++i) {
      const int64_t row = i % dy_.pixels() / dy_.width * op.pool.rows.size;
      const int64_t column = i % dy_.width * op.pool.columns.size;
      pixel_offsets_[i] = i / dy_.pixels() * layout_.words() * sizeof(float) +
                          row * layout_.row_step() + column * layout_.column_step();
    }
    for (int32_t k = 0; k < dy_.channels; ++k) {
      for (int64_t segment = 0; segment < layout_.segments(); ++segment) {
        runs_.push_back({k, k + 1, layout_.segment_offset(segment),
                         static_cast<int32_t>(segment * segment_sums() + k * segment_stride_)});
      }
    }
  }

  void operator()(const Call& call) const {
    const int64_t cost = dy_.image_size() * op_.window.cells();
    team_.share(x_.count, cost, [&](Part part) {
      std::fill_n(call.at(images_, part.index), group_ * layout_.words(), 0.0F);
      for (int64_t n = part.first; n < part.end; n += group_) {
        add_images(call, part.index, n, std::min(group_, part.end - n), n > part.first);
      }
    });
    const int parts = team_.parts(x_.count, cost);
    team_.share(layout_.segments(), segment_sums() * parts, [&](Part part) {
      for (int64_t i = part.first; i < part.end; ++i) store_segment(call, part.index, i, parts);
    });
  }

 private:
  int64_t segment_sums() const { return dy_.channels * segment_stride_; }

  void add_images(const Call& call, int part, int64_t first, int64_t count, bool adds) const {
    float* images = call.at(images_, part);
    const Matrix x{call.inputs[0], dtype_, x_.count * x_.height, x_.row_size()};
    for (int64_t i = 0; i < count; ++i) {
      layout_.fill(routines_, x, first + i, images + i * layout_.words());
    }
    const auto by_filter = [&](size_t input, DType dtype, Scratch<float> room) {
      const Matrix all{call.inputs[input], dtype, dy_.count * dy_.pixels(), dy_.channels};
      routines_.pack({.from = all.some_rows(first * dy_.pixels(), count * dy_.pixels()),
                      .to = {call.at(room, part), pixel_stride_},
                      .transposes = true});
      return call.at(room, part);
    };
    const Lists lists = lists_.at(call, part);
    routines_.list_by_filter(
        {word_matrix(by_filter(1, dtype_, dy_by_filter_), dy_.channels, count * dy_.pixels(),
                     pixel_stride_),
         reinterpret_cast<const int32_t*>(by_filter(2, DType::u8, winners_by_filter_)),
         pixel_offsets_.data(), op_.pool.columns.size, layout_.row_step(), layout_.column_step()},
        lists);
    routines_.multiply_sparse(
        {lists, runs_, images, layout_.segment_size(), call.at(sums_, part), adds});
  }

  void store_segment(const Call& call, int part, int64_t segment, int parts) const {
    const int64_t count = segment_sums();
    float* total = call.at(sums_) + segment * count;
    for (int other = 1; other < parts; ++other) {
      const float* sums = call.at(sums_, other) + segment * count;
      run_vectorized(team_.target(), [=] {
        for (int64_t i = 0; i < count; ++i) total[i] += sums[i];
      });
    }
    const int64_t size = layout_.segment_size();
    float* transposed = call.at(transposed_, part);
    routines_.pack({.from = word_matrix(total, dy_.channels, size, segment_stride_),
                    .to = {transposed, filter_stride_},
                    .transposes = true});
    const Matrix dweights{call.outputs[0], dtype_, layout_.segments() * size, dy_.channels};
    routines_.finish({transposed, filter_stride_, dweights.some_rows(segment * size, size)});
  }

  PooledConvWeightGrad op_;
  Team team_;
  Routines routines_;
  DType dtype_;
  Images x_;
  Images dy_;
  Words words_;
  WindowLayout layout_;
  int64_t group_;
  int64_t pixel_stride_;
  int64_t segment_stride_;
  int64_t filter_stride_;
  Scratch<float> images_;
  Scratch<float> dy_by_filter_;
  Scratch<float> winners_by_filter_;
  ListRoom lists_;
  Scratch<float> sums_;  ///< [segments, filters, segment_stride_]
  Scratch<float> transposed_;
  std::vector<int32_t> pixel_offsets_;
  std::vector<Run> runs_;
};

}  // namespace

Kernel plan(const PooledConvWeightGrad& op, Site& site) { return WeightGradKernel(op, site); }

}  // namespace troupe::cpu
