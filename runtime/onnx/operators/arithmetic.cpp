// The operators that work element by element.

#include <cmath>
#include <limits>
#include <numbers>

#include "runtime/onnx/operators/call.h"

namespace troupe::onnx {
namespace {

using F = Function;
using Unary = Expr (*)(const Expr&);
using Binary = Expr (*)(const Expr&, const Expr&);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <Function kFunction>
Expr apply(const Expr& x) {
  return map(kFunction, {x});
}

template <Function kFunction>
Expr apply(const Expr& a, const Expr& b) {
  return map(kFunction, {a, b});
}

Expr softplus(const Expr& x) { return maximum(x, 0) + log(1 + exp(-abs(widened(x)))); }
Expr hard_sigmoid(const Expr& x, double slope, double offset) {
  return clamp(x * slope + offset, 0, 1);
}

Expr elu(const Expr& x, double scale) {
  const Expr plain = activate(x, Activation::elu);
  return scale == 1 ? plain : where(x < 0, plain * scale, x);
}

/// Older opsets broadcast only when told to, and then in the same way unless they name an axis.
std::pair<Expr, Expr> pair_of(Call& call) {
  call.attribute("broadcast");
  return {call.in(0), call.in(1)};
}

void cast_to(Call& call, Element type) {
  require(type != Element::bf16, "bfloat16 is not supported");
  call.attribute("saturate");
  call.attribute("round_mode");
  const Expr x = call.in(0);
  if (type == Element::boolean) return call.give(call.type() == type ? x : 1 - equal(x, 0), type);
  const bool fits = call.type() == type || call.type() == Element::boolean ||
                    (type == Element::i64 && !is_float(call.type()));
  fits ? call.give(x, type) : call.give_number(x, type);
}

void clip(Call& call) {
  const auto bound = [&](const char* name, size_t input, double usual) -> Expr {
    if (!call.has(input)) return call.number(name, usual);
    return numbers_of(call.in(input)) ? Expr(call.number(input, 0)) : call.in(input);
  };
  const Expr least = bound("min", 1, -kInfinity);
  const Expr most = bound("max", 2, kInfinity);
  call.give(is_constant(least) && is_constant(most) ? map(F::clamp, {call.in(0), least, most})
                                                    : minimum(maximum(call.in(0), least), most));
}

void gelu_of(Call& call) {
  const Expr x = call.in(0);
  const std::string form = call.text("approximate", "none");
  require(form == "none" || form == "tanh", "`approximate` must be none or tanh");
  call.give(form == "none"
                ? gelu(x)
                : x * sigmoid((x + x * x * x * 0.044715) * std::sqrt(8 / std::numbers::pi)));
}

void add_activations(Operators& table) {
  table["Gelu"] = gelu_of;
  table["Clip"] = clip;
  table["Elu"] = [](Call& call) { call.give(elu(call.in(0), call.number("alpha", 1))); };
  table["Selu"] = [](Call& call) {
    call.give(elu(call.in(0), call.number("alpha", 1.6732632423543772)) *
              call.number("gamma", 1.0507009873554805));
  };
  table["Celu"] = [](Call& call) {
    const double alpha = call.number("alpha", 1);
    require(alpha > 0, "`alpha` must be positive");
    call.give(elu(call.in(0) / alpha, 1) * alpha);
  };
  table["LeakyRelu"] = [](Call& call) {
    const Expr x = call.in(0);
    const double slope = call.number("alpha", formula::kLeak);
    call.give(float(slope) == float(formula::kLeak) ? activate(x, Activation::leaky_relu)
                                                    : where(0 < x, x, x * slope));
  };
  table["PRelu"] = [](Call& call) {
    require(call.opset() > 6, "it needs opset 7 or later");
    call.give(where(0 < call.in(0), call.in(0), call.in(0) * call.in(1)));
  };
  table["ThresholdedRelu"] = [](Call& call) {
    call.give(where(call.number("alpha", 1) < call.in(0), call.in(0), 0));
  };
  table["HardSigmoid"] = [](Call& call) {
    call.give(hard_sigmoid(call.in(0), call.number("alpha", 0.2), call.number("beta", 0.5)));
  };
  table["Swish"] = [](Call& call) {
    call.give(call.in(0) * sigmoid(call.in(0) * call.number("alpha", 1)));
  };
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Unary>>{
           {"Relu", relu},
           {"Sigmoid", sigmoid},
           {"Tanh", tanh},
           {"Softplus", softplus},
           {"Softsign", [](const Expr& x) { return x / (1 + abs(x)); }},
           {"HardSwish", [](const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
           {"Mish", [](const Expr& x) { return x * tanh(softplus(x)); }},
           {"Identity", [](const Expr& x) { return x; }},
           {"Abs", abs},
           {"Neg", [](const Expr& x) { return -x; }},
           {"Sign", [](const Expr& x) { return where(equal(x, x), (0 < x) - (x < 0), x); }},
           {"Reciprocal", [](const Expr& x) { return 1 / x; }},
           {"Floor", apply<F::floor>},
           {"Ceil", [](const Expr& x) { return -apply<F::floor>(-x); }},
           {"Round", apply<F::round>},
           {"Sqrt", sqrt},
           {"Exp", exp},
           {"Log", log},
           {"Erf", apply<F::erf>},
           {"Sin", apply<F::sin>},
           {"Cos", apply<F::cos>}})
    table[name] = [unary = function](Call& call) { call.give(unary(call.in(0))); };
}

void add_logic(Operators& table) {
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Binary>>{
           {"Equal", equal},
           {"Less", apply<F::less>},
           {"Greater", [](const Expr& a, const Expr& b) { return b < a; }},
           {"LessOrEqual", [](const Expr& a, const Expr& b) { return (a < b) + equal(a, b); }},
           {"GreaterOrEqual", [](const Expr& a, const Expr& b) { return (b < a) + equal(a, b); }},
           {"And", minimum},
           {"Or", maximum},
           {"Xor", [](const Expr& a, const Expr& b) { return 1 - equal(a, b); }}}) {
    table[name] = [binary = function](Call& call) {
      call.give(std::apply(binary, pair_of(call)), Element::boolean);
    };
  }
  table["Not"] = [](Call& call) { call.give(equal(call.in(0), 0)); };
  table["IsNaN"] = [](Call& call) {
    call.give(1 - equal(call.in(0), call.in(0)), Element::boolean);
  };
  table["IsInf"] = [](Call& call) {
    call.give(equal(call.in(0), kInfinity) * call.number("detect_positive", 1) +
                  equal(call.in(0), -kInfinity) * call.number("detect_negative", 1),
              Element::boolean);
  };
  table["Where"] = [](Call& call) {
    call.give(where(call.in(0), call.in(1), call.in(2)), call.operand(1).type);
  };
}

Expr folded(Call& call, Function function) {
  Expr result = call.in(0);
  for (size_t input = 1; input < call.input_count(); ++input)
    result = map(function, {result, call.in(input)});
  return result;
}

}  // namespace

void add_arithmetic(Operators& table) {
  add_activations(table);
  add_logic(table);
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Binary>>{
           {"Add", [](const Expr& a, const Expr& b) { return a + b; }},
           {"Sub", apply<F::subtract>},
           {"Mul", apply<F::multiply>},
           {"Div", apply<F::divide>},
           {"Pow", pow}})
    table[name] = [binary = function](Call& call) {
      call.give_number(std::apply(binary, pair_of(call)));
    };
  table["Mod"] = [](Call& call) {
    const auto [a, b] = pair_of(call);
    call.give_number(a -
                     (call.whole("fmod", 0) != 0 ? truncated(a / b) : apply<F::floor>(a / b)) * b);
  };
  table["Max"] = [](Call& call) { call.give(folded(call, F::maximum)); };
  table["Min"] = [](Call& call) { call.give(folded(call, F::minimum)); };
  table["Sum"] = [](Call& call) { call.give(folded(call, F::add)); };
  table["Mean"] = [](Call& call) { call.give(folded(call, F::add) / call.input_count()); };
  table["Cast"] = [](Call& call) { cast_to(call, element_of(call.whole("to", 0))); };
  table["CastLike"] = [](Call& call) { cast_to(call, call.operand(1).type); };
}

}  // namespace troupe::onnx
