#include "runtime/cpu/winograd_conv.h"

#include "runtime/cpu/simd/routines.h"

// Patches of images and filters become points. At each point, a convolution or either gradient is
// a matrix product. Blocks are transformed anew for each use, so no points pass through main
// memory.
namespace troupe::cpu {
namespace {

using Kind = Transform::Kind;

constexpr int kWindow = 3;
/// Below these, the transforms cost more than they save.
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kFewestTiles = 24;
constexpr int64_t kWinogradBlockRows = 72;
constexpr int64_t kLayerWords = 64;
constexpr int64_t kImagesAhead = 4;
/// Between the matrices of two points, so that they fall into different cache sets.
constexpr int64_t kGapBytes = 64;

/// How the results of a convolution are cut into squares.
struct Tiling {
  Tiling(const Shape& results, int size)
      : tile(size),
        images(results[0]),
        down(ceil_div(results[1], size)),
        across(ceil_div(results[2], size)) {}

  int points() const { return (tile + kWindow - 1) * (tile + kWindow - 1); }
  int64_t count() const { return images * down * across; }

  int tile;
  int64_t images;
  int64_t down;
  int64_t across;
};

/// A tensor as a matrix of patches, with a column for each channel of its last axis.
class Patches {
 public:
  /// One for each tile. The first starts `top` and `left` pixels outside the image.
  Patches(Kind kind, const TensorType& images, const Tiling& tiling, int top = 0, int left = 0)
      : kind_(kind),
        tiling_(tiling),
        channels_(images.columns()),
        height_(images.shape[1]),
        width_(images.shape[2]),
        top_(top),
        left_(left),
        image_bytes_(images.bytes() / images.shape[0]),
        first_{.dtype = images.dtype,
               .row_bytes = image_bytes_ / height_,
               .column_bytes = image_bytes_ / height_ / width_} {}

  /// One for each input channel of the weights.
  static Patches of_filters(Kind kind, const TensorType& weights, int tile, bool are_turned) {
    const int64_t inputs = weights.shape[2];
    Patches patches(kind, {weights.dtype, {inputs, kWindow, kWindow, weights.columns()}},
                    Tiling({inputs, 1, 1}, tile));
    const int64_t cell_bytes = weights.bytes() / kWindow / kWindow;
    patches.image_bytes_ = cell_bytes / inputs;
    patches.first_.corner_bytes = are_turned ? weights.bytes() - cell_bytes : 0;
    patches.first_.column_bytes = are_turned ? -cell_bytes : cell_bytes;
    patches.first_.row_bytes = kWindow * patches.first_.column_bytes;
    return patches;
  }

  int64_t rows() const { return tiling_.count(); }
  int64_t channels() const { return channels_; }
  int points() const { return tiling_.points(); }

  /// Transforms between the block at (row, channel) and `block`, which is that of the first point.
  void transform(const Routines& routines, std::byte* tensor, int64_t row, int64_t channel,
                 const Matrix& block, int64_t point_bytes, const float* bias = nullptr) const {
    Transform job{kind_,
                  tiling_.tile,
                  first_,
                  block.data,
                  point_bytes,
                  block.columns,
                  bias != nullptr ? bias + channel : nullptr};
    job.patch.tensor = tensor + channel * size_of(first_.dtype);
    job.patch.upcoming_bytes =
        tiling_.down > 1 ? tiling_.tile * first_.row_bytes : kImagesAhead * image_bytes_;
    int64_t across = row % tiling_.across;
    int64_t down = row / tiling_.across % tiling_.down;
    int64_t image = row / tiling_.across / tiling_.down;
    for (int64_t i = 0; i < block.rows; ++i) {
      const int64_t y = down * tiling_.tile - top_;
      const int64_t x = across * tiling_.tile - left_;
      job.patch.corner_bytes = first_.corner_bytes + image * image_bytes_ + y * first_.row_bytes +
                               x * first_.column_bytes;
      job.patch.inside = inside(y, height_, Patch::kRowBits) * inside(x, width_, 1);
      routines.transform(job);
      job.points += block.stride * block.element_bytes();
      if (++across < tiling_.across) continue;
      across = 0;
      if (++down < tiling_.down) continue;
      down = 0;
      ++image;
    }
  }

 private:
  /// Every `step`th bit tells whether the next place from `start` on is inside.
  static uint64_t inside(int64_t start, int64_t extent, unsigned step) {
    const auto below = [&](int64_t place) {
      return (uint64_t{1} << (step * std::clamp<int64_t>(place - start, 0, Patch::kRowBits - 1))) -
             1;
    };
    return (below(extent) - below(0)) & (step == 1 ? 0xffU : 0x0101'0101'0101'0101U);
  }

  Kind kind_;
  Tiling tiling_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int top_;
  int left_;
  int64_t image_bytes_;
  Patch first_;
};

/// Each thread's room for one block at every point.
class PointRoom {
 public:
  PointRoom(Site& site, int points, DType dtype, int64_t rows, int64_t columns)
      : shape_{nullptr, dtype, rows, columns},
        point_bytes_(rows * columns * size_of(dtype) + kGapBytes),
        room_(site.reserve_per_thread<std::byte>(points * point_bytes_)) {}

  int64_t point_bytes() const { return point_bytes_; }
  int64_t stride() const { return shape_.stride; }
  Matrix at(const Call& call, int part, int point, int64_t rows, int64_t columns) const {
    return {call.at(room_, part) + point * point_bytes_, shape_.dtype, rows, columns, stride()};
  }

 private:
  Matrix shape_;
  int64_t point_bytes_;
  Scratch<std::byte> room_;
};

/// The product of the first two inputs, point by point.
class WinogradKernel {
 public:
  WinogradKernel(Site& site, const MatMul& op, const Patches& a, const Patches& b,
                 const Patches& result)
      : op_(op),
        a_(a),
        b_(b),
        result_(result),
        team_(site.team()),
        routines_(routines_for(team_.target())),
        words_(words_for(team_.target(), site.in(0).dtype)),
        depth_(op.transpose_a ? a.rows() : a.channels()),
        layer_depth_(
            round_up(block_size(depth_, kLayerWords * numbers_per_word(words_)), kMostLanes)),
        width_(routines_.panel_width),
        block_rows_(rows_for(op, result, team_, width_)),
        a_room_(room(site, op.transpose_a, block_rows_, layer_depth_)),
        b_room_(room(site, op.transpose_b, layer_depth_, width_)),
        sums_(site, a.points(), DType::f32, block_rows_ + Product::kSpareRows, width_),
        a_words_(site.reserve_per_thread<float>(layer_depth_ * block_rows_)),
        panel_(site.reserve_per_thread<float>(layer_depth_ * width_)) {
    const int64_t line_bytes =
        op.transpose_a ? block_rows_ * sizeof(float) : layer_depth_ * number_bytes(words_);
    for (int64_t row = 0; row < block_rows_; ++row)
      row_offsets_.push_back(row * (op.transpose_a ? sizeof(float) : line_bytes));
    for (int64_t k = 0; k < layer_depth_; ++k)
      depth_offsets_.push_back(k * (op.transpose_a ? line_bytes : sizeof(float)));
  }

  int64_t blocks() const { return row_blocks() * ceil_div(result_.channels(), width_); }

  void operator()(const Call& call) const {
    team_.share(blocks(), block_rows_ * width_ * depth_, [&](Part part) {
      for (int64_t i = part.first; i < part.end; ++i) {
        const bool has_b = depth_ <= layer_depth_ && i > part.first && i % row_blocks() > 0;
        compute(call, part.index, i % row_blocks() * block_rows_, i / row_blocks() * width_, has_b);
      }
    });
  }

 private:
  static int64_t rows_for(const MatMul& op, const Patches& result, Team team, int64_t width) {
    const int64_t cuts = ceil_div(team.size(), ceil_div(result.channels(), width));
    // With `transpose_a` they are channels, which come in whole vectors.
    const int64_t unit = op.transpose_a ? kMostLanes : 1;
    const int64_t most =
        std::clamp(ceil_div(result.rows(), cuts), kFewestTiles, kWinogradBlockRows);
    return round_up(block_size(result.rows(), most / unit * unit), unit);
  }

  PointRoom room(Site& site, bool is_transposed, int64_t rows, int64_t columns) const {
    if (is_transposed) std::swap(rows, columns);
    return {site, a_.points(), site.in(0).dtype, rows, columns};
  }

  int64_t row_blocks() const { return ceil_div(result_.rows(), block_rows_); }

  /// `has_b` says that the block before left the same points of `b`.
  void compute(const Call& call, int part, int64_t row, int64_t column, bool has_b) const {
    const int64_t rows = std::min(block_rows_, result_.rows() - row);
    const int64_t columns = std::min(width_, result_.channels() - column);
    const auto sums = [&](int point) { return sums_.at(call, part, point, rows, columns); };
    for (int64_t k = 0; k < depth_; k += layer_depth_) {
      const int64_t depth = std::min(layer_depth_, depth_ - k);
      const auto a = [&](int point) {
        return op_.transpose_a ? a_room_.at(call, part, point, depth, rows)
                               : a_room_.at(call, part, point, rows, depth);
      };
      const auto b = [&](int point) {
        return op_.transpose_b ? b_room_.at(call, part, point, columns, depth)
                               : b_room_.at(call, part, point, depth, columns);
      };
      a_.transform(routines_, call.inputs[0], op_.transpose_a ? k : row, op_.transpose_a ? row : k,
                   a(0), a_room_.point_bytes());
      if (!has_b)
        b_.transform(routines_, call.inputs[1], op_.transpose_b ? column : k,
                     op_.transpose_b ? k : column, b(0), b_room_.point_bytes());
      for (int point = 0; point < a_.points(); ++point)
        add_product(call, part, a(point), b(point), sums(point), k > 0);
    }
    result_.transform(routines_, call.outputs[0], row, column, sums(0), sums_.point_bytes(),
                      call.bias());
  }

  void add_product(const Call& call, int part, const Matrix& a, const Matrix& b, const Matrix& sums,
                   bool accumulates) const {
    const std::byte* a_words = a.data;
    if (op_.transpose_a) {
      routines_.pack({a, {call.at(a_words_, part), block_rows_}, words_});
      a_words = reinterpret_cast<std::byte*>(call.at(a_words_, part));
    }
    const Panels panel{call.at(panel_, part), width_};
    routines_.pack(
        {b, panel, words_, op_.transpose_b ? Direction::across : Direction::down, op_.transpose_b});
    const int64_t depth = ceil_div(op_.transpose_a ? a.rows : a.columns, numbers_per_word(words_));
    routines_.multiply({words_,
                        a_words,
                        std::span(row_offsets_).first(sums.rows),
                        std::span(depth_offsets_).first(depth),
                        panel,
                        sums.columns,
                        reinterpret_cast<float*>(sums.data),
                        width_,
                        accumulates,
                        {}});
  }

  MatMul op_;
  Patches a_;
  Patches b_;
  Patches result_;
  Team team_;
  Routines routines_;
  Words words_;
  int64_t depth_;
  int64_t layer_depth_;
  int64_t width_;
  int64_t block_rows_;
  PointRoom a_room_;
  PointRoom b_room_;
  PointRoom sums_;
  Scratch<float> a_words_;
  Scratch<float> panel_;
  std::vector<int32_t> row_offsets_;
  std::vector<int32_t> depth_offsets_;
};

/// The tiling of `results` with the fewest multiplications, if it pays.
std::optional<Tiling> tiling_for(const Window& window, const TensorType& x,
                                 const TensorType& weights, const TensorType& results) {
  const auto suits = [](int64_t channels) {
    return channels >= kFewestChannels && channels % kMostLanes == 0;
  };
  if (window.rows.size != kWindow || window.columns.size != kWindow || window.rows.stride != 1 ||
      window.columns.stride != 1 || conv_groups(x, weights) > 1 || !suits(x.columns()) ||
      !suits(weights.columns()))
    return {};
  std::optional<Tiling> best;
  int64_t fewest = results.rows() * window.cells() * 3 / 4;
  for (const Tiling tiling : {Tiling(results.shape, 2), Tiling(results.shape, 4)}) {
    // The larger tiles magnify rounding errors too much for bf16.
    const bool is_accurate = tiling.tile == 2 || x.dtype == DType::f32;
    if (!is_accurate || tiling.count() < kFewestTiles || tiling.count() * tiling.points() >= fewest)
      continue;
    fewest = tiling.count() * tiling.points();
    best = tiling;
  }
  return best;
}

/// oneDNN can share a small result among more threads.
std::optional<Kernel> if_all_threads_work(const Site& site, const WinogradKernel& kernel) {
  if (2 * kernel.blocks() <= site.team().size()) return {};
  return kernel;
}

}  // namespace

std::optional<Kernel> plan_winograd(const Conv& op, Site& site) {
  const auto tiling = tiling_for(op.window, site.in(0), site.in(1), site.out(0));
  if (!tiling) return {};
  return if_all_threads_work(
      site, {site,
             {},
             {Kind::from_image, site.in(0), *tiling, op.window.rows.pad_before,
              op.window.columns.pad_before},
             Patches::of_filters(Kind::from_filter, site.in(1), tiling->tile, false),
             {Kind::to_result, site.out(0), *tiling}});
}

std::optional<Kernel> plan_winograd(const ConvInputGrad& op, Site& site) {
  const auto tiling = tiling_for(op.window, site.out(0), site.in(1), site.out(0));
  if (!tiling) return {};
  return if_all_threads_work(
      site, {site,
             {.transpose_b = true},
             {Kind::from_image, site.in(0), *tiling, kWindow - 1 - op.window.rows.pad_before,
              kWindow - 1 - op.window.columns.pad_before},
             Patches::of_filters(Kind::from_filter, site.in(1), tiling->tile, true),
             {Kind::to_result, site.out(0), *tiling}});
}

std::optional<Kernel> plan_winograd(const ConvWeightGrad& op, Site& site) {
  const auto tiling = tiling_for(op.window, site.in(0), site.out(0), site.in(1));
  if (!tiling) return {};
  return if_all_threads_work(
      site, {site,
             {.transpose_a = true},
             {Kind::from_image, site.in(0), *tiling, op.window.rows.pad_before,
              op.window.columns.pad_before},
             {Kind::from_result, site.in(1), *tiling},
             Patches::of_filters(Kind::to_filter, site.out(0), tiling->tile, false)});
}

}  // namespace troupe::cpu
