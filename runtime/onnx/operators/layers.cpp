// Products, norms, dropout and attention.

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <cmath>

#include "runtime/onnx/operators/call.h"

namespace troupe::onnx {
namespace {

Expr swapped(const Expr& x, int64_t is_swapped = 1) {
  Order order = natural_order(rank_of(x));
  if (is_swapped != 0) std::swap(order[axis_of(x, -2)], order.back());
  return transpose(x, order);
}

void gemm(Call& call) {
  call.attribute("broadcast");
  const auto times = [&](const Expr& x, const char* factor) {
    return call.number(factor, 1) == 1 ? x : x * call.number(factor, 1);
  };
  const Expr product = times(matmul(swapped(call.in(0), call.whole("transA", 0)),
                                    swapped(call.in(1), call.whole("transB", 0))),
                             "alpha");
  call.attribute("beta");
  call.give_number(call.has(2) ? product + times(call.in(2), "beta") : product);
}

/// A tensor, with a letter for each axis.
struct Term {
  Expr x;
  std::string letters;

  /// With these axes in this order, and summed over the others.
  Expr as(const std::string& wanted) const {
    std::vector<int> order;
    std::vector<int> summed;
    for (const char letter : wanted) order.push_back(letters.find(letter));
    for (int axis = 0; axis < std::ssize(letters); ++axis) {
      if (!wanted.contains(letters[axis])) summed.push_back(axis);
    }
    order.append_range(summed);
    const Expr y = transpose(sum(x, summed), order);
    return without(y, axes_from(y, wanted.size()));
  }
};

std::string common(std::string letters, const std::string& others, bool is_kept = true) {
  std::erase_if(letters, [&](char letter) { return others.contains(letter) != is_kept; });
  return letters;
}

Term contracted(const Term& a, const Term& b, const std::string& needed) {
  const std::string batch = common(common(a.letters, b.letters), needed);
  const std::string depth = common(common(a.letters, b.letters), needed, false);
  const std::string rows = common(common(a.letters, b.letters, false), needed);
  const std::string columns = common(common(b.letters, a.letters, false), needed);
  const Expr left = a.as(batch + rows + depth);
  const Expr right = b.as(batch + depth + columns);
  const auto matrices = [&](const Expr& x, size_t first_axes) {
    const Slabs slabs(x.shape(), batch.size(), first_axes);
    Shape shape(x.shape().begin(), x.shape().begin() + batch.size());
    shape.insert(shape.end(), {slabs.count, slabs.inner});
    return reshape(x, shape);
  };
  const Expr product = matmul(matrices(left, rows.size()), matrices(right, depth.size()));
  Shape shape(product.shape().begin(), product.shape().end() - 2);
  shape.insert(shape.end(), left.shape().begin() + batch.size(), left.shape().end() - depth.size());
  shape.insert(shape.end(), right.shape().end() - columns.size(), right.shape().end());
  return {reshape(product, shape), batch + rows + columns};
}

void einsum(Call& call) {
  const std::string equation = absl::StrReplaceAll(call.text("equation", ""), {{" ", ""}});
  const size_t arrow = equation.find("->");
  const std::vector<std::string> written = absl::StrSplit(equation.substr(0, arrow), ',');
  require(written.size() == call.input_count(), "its equation does not fit its inputs");
  // Digits stand for the axes of an ellipsis.
  const std::string digits = "9876543210";
  size_t most_dots = 0;
  std::vector<Term> terms;
  std::string all;
  for (const std::string& text : written) {
    const Expr x = call.in(terms.size());
    const size_t dots =
        !text.contains("...") ? 0 : std::min(rank_of(x) + 3 - text.size(), digits.size());
    most_dots = std::max(most_dots, dots);
    const std::string letters =
        absl::StrReplaceAll(text, {{"...", digits.substr(digits.size() - dots)}});
    require(std::cmp_equal(std::set(letters.begin(), letters.end()).size(), rank_of(x)) &&
                std::cmp_equal(letters.size(), rank_of(x)),
            "each input needs a different letter for each axis");
    all += terms.emplace_back(Term{x, letters}).letters;
  }
  std::string result = arrow == equation.npos ? "..." : equation.substr(arrow + 2);
  for (const char letter :
       arrow == equation.npos ? std::set(all.begin(), all.end()) : std::set<char>()) {
    if (std::isalpha(letter) != 0 && std::ranges::count(all, letter) == 1) result += letter;
  }
  result = absl::StrReplaceAll(result, {{"...", digits.substr(digits.size() - most_dots)}});
  require(common(result, all) == result &&
              std::set(result.begin(), result.end()).size() == result.size(),
          "its result has a wrong letter");
  for (; terms.size() > 1; terms.erase(terms.begin())) {
    std::string needed = result;
    for (size_t later = 2; later < terms.size(); ++later) needed += terms[later].letters;
    terms[1] = contracted(terms[0], terms[1], needed);
  }
  call.give_number(terms[0].as(result));
}

/// A vector, along the channels of x.
Expr by_channel(const Expr& vector, const Expr& x) {
  Shape shape(std::max(rank_of(x) - 1, 1), 1);
  shape[0] = -1;
  return reshape(vector, shape);
}

void batch_normalization(Call& call) {
  const Expr x = call.in(0);
  ChannelNorm norm{call.in(1), call.in(2), call.in(3), call.in(4),
                   static_cast<float>(call.number("epsilon", 1e-5))};
  const double momentum = call.number("momentum", 0.9);
  if (!call.importer().get_model().is_format_1) norm.momentum = std::clamp(momentum, 0.0, 1.0);
  const bool says_training = call.whole("training_mode", call.output_count() > 1 ? 1 : 0) != 0;
  call.attribute("is_test");
  require(call.whole("spatial", 1) == 1, "it must be spatial");
  std::vector<int> others = axes_from(x, 0);
  others.erase(others.begin() + axis_of(x, 1));
  if (says_training && call.importer().use() == Use::as_written) {
    const Expr centre = mean(x, others);
    call.give(standardized(x, others, norm.epsilon) * by_channel(norm.scale, x) +
              by_channel(norm.shift, x));
    call.give(norm.mean * momentum + reshape(centre, {-1}) * (1 - momentum));
    call.give(norm.variance * momentum +
              reshape(mean(pow(x - centre, 2), others), {-1}) * (1 - momentum));
    return;
  }
  others.push_back(1);
  call.give(transpose(batch_norm(call.importer().network(), transpose(x, others), norm),
                      inverse_of(others)));
  // The shards keep the running statistics, so nothing needs the further outputs.
  for (size_t output = 1; output < call.output_count(); ++output)
    call.give(output % 2 == 1 ? norm.mean : norm.variance);
}

void layer_normalization(Call& call) {
  call.attribute("stash_type");
  const Expr x = call.in(0);
  const std::vector<int> axes = axes_from(x, call.axis(-1));
  const double epsilon = call.number("epsilon", 1e-5);
  const Expr scaled = standardized(x, axes, epsilon) * call.in(1);
  call.give(call.has(2) ? scaled + call.in(2) : scaled);
  if (call.output_count() == 1) return;
  call.give(mean(x, axes), Element::f32);
  call.give(1 / sqrt(mean(pow(x - mean(x, axes), 2), axes) + epsilon), Element::f32);
}

void rms_normalization(Call& call) {
  call.attribute("stash_type");
  const Expr x = widened(call.in(0));
  call.give(x *
            (1 / sqrt(mean(x * x, axes_from(x, call.axis(-1))) + call.number("epsilon", 1e-5))) *
            call.in(1));
}

/// Before opset 21, GroupNormalization had a scale for each group.
void group_normalization(Call& call, int64_t groups) {
  call.attribute("stash_type");
  const Expr x = call.in(0);
  const double epsilon = call.number("epsilon", 1e-5);
  require(groups > 0 && x.extent(1) % groups == 0, "its groups do not divide the channels");
  const auto affine = [&](const Expr& y) {
    return y * by_channel(call.in(1), y) + by_channel(call.in(2), y);
  };
  if (groups == x.extent(1)) return call.give(affine(standardized(x, axes_from(x, 2), epsilon)));
  const Expr y = standardized(reshape(x, {x.extent(0), groups, -1}), {2}, epsilon);
  call.give(size_of(call.in(1)) == groups ? reshape(affine(y), x.shape())
                                          : affine(reshape(y, x.shape())));
}

void response_normalization(Call& call) {
  const Expr x = call.in(0);
  const int64_t size = call.whole("size", 0);
  require(size > 0 && size <= 1024, "its size must be from 1 to 1024");
  const Expr squares = padded(x * x, axis_of(x, 1), (size - 1) / 2, size / 2);
  Expr total = call.number("bias", 1);
  for (int64_t first = 0; first < size; ++first)
    total = total + slice(squares, 1, first, x.extent(1)) * (call.number("alpha", 1e-4) / size);
  call.give(x / pow(total, call.number("beta", 0.75)));
}

void drop_out(Call& call) {
  call.attribute("seed");
  call.attribute("is_test");
  const double rate = call.number(1, call.number("ratio", 0.5));
  require(call.number(2, 0) == 0 || rate == 0 || call.importer().use() == Use::training,
          "it is in training mode, and so gives random results");
  Network& network = call.importer().network();
  Expr x = call.in(0);
  if (is_constant(x) && network.is_training()) x = expr_of(network, value_of(network, x));
  call.give(Net(network).dropout(x, rate));
  if (call.output_count() > 1 && !call.operation().outputs[1].empty())
    call.give(call.importer().use() == Use::training ? Expr(1) : filled(call.in(0).shape(), 1),
              Element::boolean);
}

void attention(Call& call) {
  const bool is_flat = rank_of(call.in(0)) == 3;
  const auto heads_of = [&](size_t input, const char* count) {
    const Expr x = call.in(input);
    const int64_t heads = call.whole(count, 1);
    return is_flat ? transpose(reshape(x, {x.extent(0), x.extent(1), heads, -1}), {0, 2, 1, 3}) : x;
  };
  require(call.number("softcap", 0) == 0, "`softcap` is not supported");
  call.attribute("qk_matmul_output_mode");
  const Expr queries = heads_of(0, "q_num_heads");
  Expr scores = matmul(queries * call.number("scale", 1 / std::sqrt(queries.extent(-1))),
                       swapped(heads_of(1, "kv_num_heads")));
  if (call.has(3))
    scores = call.operand(3).type == Element::boolean ? where(call.in(3), scores, -INFINITY)
                                                      : scores + call.in(3);
  if (call.whole("is_causal", 0) != 0)
    scores = where(counting(scores.extent(-2), 0, 2) < counting(scores.extent(-1), 1, 2), -INFINITY,
                   scores);
  // A query that may see no key gives zeros.
  const Expr is_masked = call.has(3) ? equal(highest(scores, {-1}), -INFINITY) : 0;
  const Expr weights =
      call.has(3) ? where(is_masked, 0, softmax(where(is_masked, 0, scores))) : softmax(scores);
  const Expr y = matmul(weights, heads_of(2, "kv_num_heads"));
  call.give(is_flat ? reshape(transpose(y, {0, 2, 1, 3}), {y.extent(0), y.extent(2), -1}) : y);
}

}  // namespace

void add_layers(Operators& table) {
  table["MatMul"] = [](Call& call) { call.give_number(matmul(call.in(0), call.in(1))); };
  table["Gemm"] = gemm;
  table["Einsum"] = einsum;
  table["BatchNormalization"] = batch_normalization;
  table["LayerNormalization"] = layer_normalization;
  table["RMSNormalization"] = rms_normalization;
  table["InstanceNormalization"] = [](Call& call) {
    group_normalization(call, call.in(0).extent(1));
  };
  table["GroupNormalization"] = [](Call& call) {
    group_normalization(call, call.whole("num_groups", 0));
  };
  table["LRN"] = response_normalization;
  table["Dropout"] = drop_out;
  table["Attention"] = attention;
}

}  // namespace troupe::onnx
