// Chains, and a Map or View as a chain of one link.

#include <map>
#include <optional>

#include "runtime/core/overloaded.h"
#include "runtime/core/prefetch.h"
#include "runtime/cpu/stretches.h"

namespace troupe::cpu {
namespace {

constexpr size_t kArity = 3;
using Arguments = std::array<const float*, kArity>;
using Loop = void (*)(Target, Arguments, float*, int64_t);

/// Its results are rounded to `dtype`, so that a chain gives the bits that its links would.
template <class Formula>
Loop loop_of(DType dtype, Formula /*formula*/) {
  return with_float_type(dtype, []<class T>(T) -> Loop {
    return [](Target target, Arguments x, float* y, int64_t count) {
      run_vectorized(target, [=] {
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) y[i] = float(T(Formula()(x[0][i], x[1][i], x[2][i])));
      });
    };
  });
}

template <int kFunction>
struct Applying {
  float operator()(float a, float b, float c) const {
    return formula::apply(static_cast<Function>(kFunction), a, b, c);
  }
};

Loop loop_for(Function function, DType dtype) {
  return [&]<int... kFunctions>(std::integer_sequence<int, kFunctions...>) {
    return std::array{loop_of(dtype, Applying<kFunctions>())...}.at(static_cast<size_t>(function));
  }(std::make_integer_sequence<int, kFunctionCount>());
}

/// Null for a link that only passes numbers on.
Loop loop_for(const Op& link, DType dtype) {
  return std::visit(
      Overloaded{
          [=](const Map& op) { return loop_for(op.function, dtype); },
          [=](const Add&) { return loop_for(Function::add, dtype); },
          [=](const Cast&) {
            return dtype == DType::f32 ? nullptr : loop_for(Function::identity, dtype);
          },
          [=](const Activate& op) {
            return with_activation(op.kind, [=]<class Kind>(Kind) {
              return loop_of(
                  dtype, [](float x, float, float) { return formula::activate(Kind::value, x); });
            });
          },
          [=](const ActivateGrad& op) {
            return with_activation(op.kind, [=]<class Kind>(Kind) {
              return loop_of(dtype, [](float dy, float at, float) {
                return dy * formula::slope(Kind::value, at);
              });
            });
          },
          [](const auto&) -> Loop { return nullptr; },
      },
      link);
}

class ChainKernel {
 public:
  ChainKernel(const std::vector<Node>& links, Site& site)
      : team_(site.team()), elements_(site.out(0).size()) {
    std::map<Value, size_t> made;
    for (const Node& link : links) {
      Step step{loop_for(link.op, site.type(link.outputs[0]).dtype)};
      for (size_t i = 0; i < kArity; ++i) {
        const Value x = link.inputs[std::min(i, link.inputs.size() - 1)];
        step.from[i] = made.contains(x) ? made[x] : loading(site, link, x);
      }
      const Value y = link.outputs[0];
      step.tensor = index_of(site.node().outputs, y);
      step.operand = whole(site.type(y));
      made[y] = steps_.size();
      steps_.push_back(step);
    }
    rooms_ = site.reserve_per_thread<float>(steps_.size() * kStretch);
  }

  void operator()(const Call& call) const {
    for_each_stretch(team_, elements_, [&](Part part, int64_t first, int64_t count) {
      std::array<const float*, (kArity + 1) * Chain::kMostLinks> numbers;
      float* room = call.at(rooms_, part.index);
      for (size_t i = 0; i < steps_.size(); ++i, room += kStretch) {
        const Step& step = steps_[i];
        prefetch_tensor(step, call, first + kStretch);
        if (!step.is_load) {
          const Arguments x{numbers[step.from[0]], numbers[step.from[1]], numbers[step.from[2]]};
          numbers[i] = compute(step, call, x, first, count, room);
        } else if (step.repeats && first > part.first * kStretch) {
          numbers[i] = room;
        } else {
          numbers[i] =
              step.operand.load(team_.target(), call.inputs[step.tensor], first, count, room);
        }
      }
    });
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  /// Loads an input, or computes a link from earlier steps and maybe stores it as an output.
  struct Step {
    Loop loop = nullptr;
    std::array<size_t, kArity> from{};
    size_t tensor = kNone;
    Operand operand{};
    bool is_load = false;
    bool repeats = false;
  };

  static size_t index_of(const std::vector<Value>& values, Value value) {
    const auto found = std::ranges::find(values, value);
    return found == values.end() ? kNone : found - values.begin();
  }

  /// The step that loads `x` as `link` sees it.
  size_t loading(const Site& site, const Node& link, Value x) {
    const TensorType& type = site.type(x);
    const auto* view = std::get_if<View>(&link.op);
    const Strides strides = view != nullptr ? view->strides : broadcasting(type.shape);
    const Operand operand{Strided(site.type(link.outputs[0]).shape, strides, type.shape),
                          type.dtype};
    const size_t tensor = index_of(site.node().inputs, x);
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].is_load && steps_[i].tensor == tensor && steps_[i].operand.view == operand.view)
        return i;
    }
    steps_.push_back(
        {nullptr, {}, tensor, operand, true, operand.repeats() && !operand.is_plain()});
    return steps_.size() - 1;
  }

  /// The steps take turns too quickly for the hardware to follow their tensors.
  void prefetch_tensor(const Step& step, const Call& call, int64_t first) const {
    if (step.tensor == kNone || first + kStretch > elements_ || !step.operand.view.is_contiguous())
      return;
    const std::byte* data = (step.is_load ? call.inputs : call.outputs)[step.tensor];
    const size_t bytes = size_of(step.operand.dtype);
    prefetch(data + (step.operand.view.offset + first) * bytes, kStretch * bytes);
  }

  const float* compute(const Step& step, const Call& call, const Arguments& x, int64_t first,
                       int64_t count, float* room) const {
    const bool is_output = step.tensor != kNone;
    const bool is_direct = is_output && step.loop != nullptr && step.operand.is_plain();
    float* y = is_direct ? call.out<float>(step.tensor) + first : room;
    if (step.loop != nullptr) step.loop(team_.target(), x, y, count);
    const float* result = step.loop != nullptr ? y : x[0];
    if (is_output && !is_direct)
      step.operand.store(team_.target(), result, first, count, call.outputs[step.tensor]);
    return result;
  }

  Team team_;
  int64_t elements_;
  std::vector<Step> steps_;
  Scratch<float> rooms_;
};

}  // namespace

Kernel plan(const Chain& op, Site& site) { return ChainKernel(*op.links, site); }
Kernel plan(const Map& /*op*/, Site& site) { return ChainKernel({site.node()}, site); }
Kernel plan(const View& /*op*/, Site& site) { return ChainKernel({site.node()}, site); }

}  // namespace troupe::cpu
