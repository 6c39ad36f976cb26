#include "runtime/cpu/images.h"
#include "runtime/cpu/kernel.h"

namespace troupe::cpu {
namespace {

template <class Pixel, class T>
void copy_augmented(const Images& shape, Pick pick, float factor, const Pixel* from, T* to) {
  const auto convert = [&](int64_t target, int64_t source, int64_t count) {
    for (int64_t i = 0; i < count; ++i) to[target + i] = T(float(from[source + i]) * factor);
  };
  if (pick == Pick{pick.image}) return convert(0, 0, shape.image_size());

  std::fill_n(to, shape.image_size(), T(0.0F));
  const int64_t left = std::max(pick.shift_right, 0);
  const int64_t right = shape.width + std::min(pick.shift_right, 0);
  // Without a flip, what is left of a row is one run.
  const int64_t run = pick.flip != 0 ? 1 : right - left;
  for (int row = 0; row < shape.height; ++row) {
    const int source_row = pick.source_row(row);
    if (source_row < 0 || source_row >= shape.height) continue;
    for (int64_t column = left; column < right; column += run) {
      convert(shape.offset(row, column),
              shape.offset(source_row, pick.source_column(column, shape.width)),
              run * shape.channels);
    }
  }
}

template <class Pixel, class T>
Kernel gather(const Site& site, float factor) {
  return [factor, team = site.team(), shape = Images::of(site.out(0))](const Call& call) {
    team.share_vectorized(shape.count, shape.image_size(), [=, &call](Part part) {
      for (int64_t n = part.first; n < part.end; ++n) {
        const Pick pick = call.in<Pick>(1)[n];
        copy_augmented(shape, pick, factor, call.in<Pixel>(0) + pick.image * shape.image_size(),
                       call.out<T>(0) + n * shape.image_size());
      }
    });
  };
}

}  // namespace

Kernel plan(const GatherImages& op, Site& site) {
  return with_float_type(site.out(0).dtype, [&]<class T>(T) {
    return site.in(0).dtype == DType::u8 ? gather<uint8_t, T>(site, op.factor)
                                         : gather<float, T>(site, op.factor);
  });
}

}  // namespace troupe::cpu
