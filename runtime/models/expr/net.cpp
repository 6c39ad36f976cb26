// The layers that have parameters or windows.

#include <cmath>

#include "runtime/core/error.h"
#include "runtime/models/expr/ops.h"

namespace troupe {
namespace {

Window window_over(std::string_view layer, const SquareWindow& square, const Expr& images) {
  require_images(layer, images.shape());
  const Slide slide{square.size, square.stride};
  if (square.padding == Padding::valid || square.stride < 1) return {slide, slide};
  return {padded_to_same(slide, images.extent(1)), padded_to_same(slide, images.extent(2))};
}

/// The weights keep the variance of what passes through them.
Expr weights_of(Net& net, const std::string& layer, const Shape& shape) {
  const int64_t fan_in = element_count({shape.begin(), shape.end() - 1});
  return net.parameter(layer + ".weight", shape, std::sqrt(3.0F / static_cast<float>(fan_in)));
}

}  // namespace

bool Net::is_training() const { return network_.is_training(); }

Expr Net::parameter(const std::string& name, const Shape& shape, float spread, float centre) {
  return parameter_of(network_, {.name = name, .shape = shape, .initializer = {centre, spread}});
}

Expr Net::conv(const Expr& x, int filters, SquareWindow window, int groups) {
  const Window sliding = window_over("conv", window, x);
  if (groups < 1 || x.extent(3) % groups != 0)
    throw InputError("conv cannot split {} channels into {} groups", x.extent(3), groups);
  const std::string name = network_.next_name("conv");
  return convolve(
      x, weights_of(*this, name, {window.size, window.size, x.extent(3) / groups, filters}),
      parameter(name + ".bias", {filters}, 0), sliding);
}

Expr Net::dense(const Expr& x, int units) {
  const std::string name = network_.next_name("dense");
  return matmul(x, weights_of(*this, name, {x.extent(-1), units})) +
         parameter(name + ".bias", {units}, 0);
}

Expr Net::batch_norm(const Expr& x) {
  const std::string name = network_.next_name("batch_norm");
  const auto vector = [&](const char* part, float value) {
    return parameter(name + part, {x.extent(-1)}, 0, value);
  };
  return troupe::batch_norm(network_, x,
                            {vector(".weight", 1), vector(".bias", 0), vector(".running_mean", 0),
                             vector(".running_var", 1)});
}

Expr Net::layer_norm(const Expr& x) {
  const std::string name = network_.next_name("layer_norm");
  const Expr scaled =
      standardized(x, {-1}, 1e-5) * parameter(name + ".weight", {x.extent(-1)}, 0, 1);
  return scaled + parameter(name + ".bias", {x.extent(-1)}, 0);
}

Expr Net::dropout(const Expr& x, float rate) {
  if (!is_training() || rate == 0 || is_constant(x)) return x;
  return compute({{x, order_of(x)}}, order_of(x),
                 [&](Graph&, const auto& in) { return network_.dropout(in[0], rate); });
}

Expr Net::embedding(const std::string& table, int width, size_t column, float spread) {
  if (!network_.look_up)
    throw InputError("the table `{}` needs samples with ids, from a data.source", table);
  return expr_of(network_, network_.look_up({table, static_cast<uint32_t>(width), spread}, column));
}

Expr max_pool(const Expr& x, SquareWindow window) {
  return max_pool(x, window_over("max_pool", window, x));
}
Expr avg_pool(const Expr& x, SquareWindow window) {
  return avg_pool(x, window_over("avg_pool", window, x));
}

}  // namespace troupe
