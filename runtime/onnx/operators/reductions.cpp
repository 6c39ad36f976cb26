// The operators that work over axes, and the losses.

#include "runtime/onnx/operators/call.h"

namespace troupe::onnx {
namespace {

using Axes = std::vector<int>;
using Reducer = Expr (*)(const Expr&, const Axes&);

template <Reduction kKind>
Expr reduced(const Expr& x, const Axes& axes) {
  return reduce(x, kKind, axes);
}

Expr log_sum_exp(const Expr& x, const Axes& axes) {
  const Expr level = clamp(map(Function::floor, {highest(x, axes)}), -3e38, 3e38);
  return log(sum(exp(widened(x) - level), axes)) + level;
}

/// The gradient at zero is zero, as in PyTorch.
Expr compute_length(const Expr& x, const Axes& axes) {
  const Expr square = sum(x * x, axes);
  return where(square, sqrt(where(square, square, 1)), 0);
}

void give_reduced(Call& call, Reducer reducer) {
  const Expr x = call.in(0);
  Axes axes = axes_of(x, call.list("axes", 1).value_or(Wholes()));
  if (call.whole("noop_with_empty_axes", 0) == 0 && axes.empty()) axes = axes_from(x, 0);
  const Expr y = reducer(x, axes);
  const Expr kept = call.whole("keepdims", 1) != 0 ? y : without(y, axes);
  call.type() == Element::boolean ? call.give(kept) : call.give_number(kept);
}

void give_place(Call& call, const Expr& x) {
  const int axis = call.axis(0);
  const int64_t extent = x.extent(axis);
  require(extent > 0 && extent <= 1 << 24, "its axis must have from 1 to 2^24 places");
  const Expr place = call.whole("select_last_index", 0) != 0
                         ? (extent - 1) - reduce(slice(x, axis, extent - 1, extent, -1),
                                                 Reduction::place_of_maximum, {axis})
                         : reduce(x, Reduction::place_of_maximum, {axis});
  call.give(call.whole("keepdims", 1) != 0 ? place : without(place, {axis}), Element::i64);
}

/// Before opset 13, these took all axes from `axis` on as one.
void give_along(Call& call, Expr (*function)(const Expr&, int)) {
  const Expr x = call.in(0);
  const int axis = call.axis(call.opset() < 13 ? 1 : -1);
  if (call.opset() >= 13 || axis == rank_of(x) - 1) return call.give(function(x, axis));
  call.give(reshape(function(reshape(x, {Slabs(x.shape(), axis).outer, -1}), 1), x.shape()));
}

void cumulative_sum(Call& call) {
  Expr x = widened(call.in(0));
  const int axis = axis_of(x, call.number(1, 0));
  const int64_t way = call.whole("reverse", 0) != 0 ? -1 : 1;
  const auto shifted = [&](int64_t distance) {
    return padded(x, axis, way * distance, -way * distance);
  };
  if (call.whole("exclusive", 0) != 0) x = shifted(1);
  for (int64_t distance = 1; distance < x.extent(axis); distance *= 2) x = x + shifted(distance);
  call.give_number(x);
}

/// Of log-probabilities [batch, classes, ...].
Expr likelihood_loss(Call& call, const Expr& scores) {
  const Expr classes = call.in(1);
  require(rank_of(scores) >= 2 && rank_of(classes) == rank_of(scores) - 1,
          "the classes must have one axis fewer than the scores");
  const Expr counts = call.attribute("ignore_index") != nullptr
                          ? 1 - equal(classes, call.number("ignore_index", 0))
                          : filled(classes.shape(), 1);
  const Expr sound = where(counts, classes, 0);
  call.check_indices(sound, scores.extent(1));
  Shape picks = classes.shape();
  picks.insert(picks.begin() + 1, 1);
  const Expr weights = call.has(2) ? take(call.in(2), sound) * counts : counts;
  Expr losses =
      where(counts, -without(gather_elements(scores, reshape(sound, picks), 1), {1}) * weights, 0);
  const std::string reduction = call.text("reduction", "mean");
  require(reduction == "none" || reduction == "sum" || reduction == "mean",
          "its reduction is not known");
  const auto total = [](const Expr& x) { return reshape(sum(x, axes_from(x, 0)), {}); };
  if (reduction == "none") return losses;
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

}  // namespace

void add_reductions(Operators& table) {
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Reducer>>{
           {"ReduceSum", sum},
           {"ReduceMean", mean},
           {"ReduceMax", highest},
           {"ReduceMin", reduced<Reduction::minimum>},
           {"ReduceProd", reduced<Reduction::product>},
           {"ReduceL1", [](const Expr& x, const Axes& axes) { return sum(abs(x), axes); }},
           {"ReduceL2", compute_length},
           {"ReduceSumSquare", [](const Expr& x, const Axes& axes) { return sum(x * x, axes); }},
           {"ReduceLogSum", [](const Expr& x, const Axes& axes) { return log(sum(x, axes)); }},
           {"ReduceLogSumExp", log_sum_exp}})
    table[name] = [reducer = function](Call& call) { give_reduced(call, reducer); };
  table["ArgMax"] = [](Call& call) { give_place(call, call.in(0)); };
  table["ArgMin"] = [](Call& call) { give_place(call, -call.in(0)); };
  table["Softmax"] = [](Call& call) { give_along(call, softmax); };
  table["LogSoftmax"] = [](Call& call) { give_along(call, log_softmax); };
  table["CumSum"] = cumulative_sum;
  table["GlobalAveragePool"] = [](Call& call) {
    call.give(mean(call.in(0), axes_from(call.in(0), 2)));
  };
  table["GlobalMaxPool"] = [](Call& call) {
    call.give(highest(call.in(0), axes_from(call.in(0), 2)));
  };
  table["NegativeLogLikelihoodLoss"] = [](Call& call) {
    call.give(likelihood_loss(call, call.in(0)));
  };
  table["SoftmaxCrossEntropyLoss"] = [](Call& call) {
    const Expr scores = log_softmax(call.in(0), 1);
    call.give(likelihood_loss(call, scores));
    call.give(scores);
  };
}

}  // namespace troupe::onnx
