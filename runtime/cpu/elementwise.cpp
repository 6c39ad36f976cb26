#include "runtime/cpu/kernel.h"
#include "runtime/graph/formulas/dropout.h"

namespace troupe::cpu {
namespace {

/// A kernel that stores function(a, b) for the elements of the first and last input.
template <class Function>
Kernel map_elements(const Site& site, Function function) {
  return with_float_type(site.out(0).dtype, [&]<class T>(T) -> Kernel {
    return [function, team = site.team(), count = site.out(0).size()](const Call& call) {
      const T* a = call.in<T>(0);
      const T* b = call.in<T>(call.inputs.size() - 1);
      T* y = call.out<T>(0);
      team.for_each(count, [=](int64_t i) { y[i] = T(function(float(a[i]), float(b[i]))); });
    };
  });
}

}  // namespace

Kernel plan(const Activate& op, Site& site) {
  return with_activation(op.kind, [&](auto kind) {
    return map_elements(site, [=](float x, float) { return formula::activate(kind(), x); });
  });
}

Kernel plan(const ActivateGrad& op, Site& site) {
  return with_activation(op.kind, [&](auto kind) {
    return map_elements(site, [=](float dy, float at) { return dy * formula::slope(kind(), at); });
  });
}

Kernel plan(const Add& /*op*/, Site& site) { return map_elements(site, std::plus<float>()); }

Kernel plan(const Cast& op, Site& site) {
  return with_float_type(site.in(0).dtype, [&]<class From>(From) {
    return with_float_type(site.out(0).dtype, [&]<class To>(To) -> Kernel {
      return [op, team = site.team(), count = site.out(0).size()](const Call& call) {
        const From* x = call.in<From>(0);
        To* y = call.out<To>(0);
        team.for_each(count, [=](int64_t i) { y[i] = To(float(x[i]) * op.factor); });
      };
    });
  });
}

Kernel plan(const Dropout& op, Site& site) {
  return with_float_type(site.out(0).dtype, [&]<class T>(T) -> Kernel {
    return [op, team = site.team(), count = site.out(0).size()](const Call& call) {
      const formula::DropoutMask mask(call.in<uint32_t>(1), op.stream, op.rate);
      const T* x = call.in<T>(0);
      T* y = call.out<T>(0);
      team.for_each(count, [=](int64_t i) { y[i] = T(float(x[i]) * mask.factor(i)); });
    };
  });
}

Kernel plan(const Reshape& /*op*/, Site& /*site*/) {
  return [](const Call& /*call*/) {};
}

}  // namespace troupe::cpu
