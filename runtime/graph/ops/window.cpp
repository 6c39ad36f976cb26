#include "runtime/graph/ops/window.h"

#include <algorithm>

#include "runtime/core/arithmetic.h"
#include "runtime/core/error.h"

namespace troupe {

Slide padded_to_same(Slide slide, int64_t extent) {
  const int64_t covered = (ceil_div(extent, slide.stride) - 1) * slide.stride + slide.size;
  const auto padding = static_cast<int>(std::max<int64_t>(covered - extent, 0));
  slide.pad_before = padding / 2;
  slide.pad_after = padding - slide.pad_before;
  return slide;
}

void require_images(std::string_view op, const Shape& shape) {
  if (shape.size() != 4) {
    throw InputError("{} needs images [batch, height, width, channels], but gets {}", op,
                     to_string(shape));
  }
}

Shape slid_shape(std::string_view op, const Shape& images, const Window& window, int64_t channels) {
  const auto positions = [&](const Slide& slide, int64_t extent) {
    const auto [least_pad, most_pad] = std::minmax(slide.pad_before, slide.pad_after);
    if (slide.size < 1 || slide.stride < 1 || least_pad < 0 || most_pad >= slide.size) {
      throw InputError("{} needs a positive window and stride, and less padding than window", op);
    }
    if (extent + slide.pad_before + slide.pad_after < slide.size) {
      throw InputError("{} has a {}x{} window, which does not fit its input {}", op,
                       window.rows.size, window.columns.size, to_string(images));
    }
    return slide.positions(extent);
  };
  return {images[0], positions(window.rows, images[1]), positions(window.columns, images[2]),
          channels};
}

}  // namespace troupe
