#include <algorithm>
#include <limits>

#include "runtime/graph/reference/kernels.h"

namespace troupe::reference {
namespace {

/// Calls visit(element of the view, its place in the tensor).
template <class Visit>
void walk(const Shape& view, const Strides& strides, const Shape& tensor, Visit visit) {
  Shape distances;
  for (const Stride& stride : strides) distances.push_back(Slabs(tensor, stride.axis).inner);
  for (int64_t element = 0, count = element_count(view); element < count; ++element) {
    int64_t place = 0;
    int64_t rest = element;
    for (size_t axis = view.size(); axis-- > 0; rest /= view[axis])
      place += (strides[axis].start + rest % view[axis] * strides[axis].step) * distances[axis];
    visit(element, place);
  }
}

/// Calls visit(element of the slices, its place in the whole or -1).
template <class Visit>
void walk_slices(const Operand& slices, const Operand& indices, const Operand& whole, int axis,
                 Visit visit) {
  const Slabs slabs(whole.type.shape, axis);
  for (int64_t i = 0; i < slices.size(); ++i) {
    const int64_t row = formula::row_named(indices[i / slabs.inner % indices.size()], slabs.count);
    const int64_t outer = i / slabs.inner / indices.size();
    visit(i, row < 0 ? -1 : (outer * slabs.count + row) * slabs.inner + i % slabs.inner);
  }
}

}  // namespace

void run(const Constant& op, const Call& call) {
  std::ranges::copy(op.numbers.as<float>(), call.out[0].numbers.begin());
}

void run(const Map& op, const Call& call) {
  const Operand& y = call.out[0];
  std::vector<std::array<double, 3>> arguments(y.size());
  for (size_t i = 0; i < call.in.size(); ++i) {
    const Shape& shape = call.in[i].type.shape;
    walk(y.type.shape, broadcasting(shape), shape,
         [&](int64_t to, int64_t from) { arguments[to].at(i) = call.in[i][from]; });
  }
  std::ranges::transform(arguments, y.numbers.begin(), [&](const auto& x) {
    return formula::apply(op.function, x[0], x[1], x[2]);
  });
}

void run(const Reduce& op, const Call& call) {
  const Slabs slabs(call.in[0].type.shape, op.first_axis, op.axes);
  for (int64_t i = 0; i < call.out[0].size(); ++i) {
    call.out[0][i] = formula::reduce<double>(op.kind, slabs.count, [&](int64_t k) {
      return call.in[0][(i / slabs.inner * slabs.count + k) * slabs.inner + i % slabs.inner];
    });
  }
}

void run(const View& op, const Call& call) {
  walk(call.out[0].type.shape, op.strides, call.in[0].type.shape,
       [&](int64_t to, int64_t from) { call.out[0][to] = call.in[0][from]; });
}

void run(const Place& op, const Call& call) {
  for (size_t i = 0; i < op.parts.size(); ++i) {
    walk(call.in[i].type.shape, op.parts[i], call.out[0].type.shape,
         [&](int64_t from, int64_t to) { call.out[0][to] = call.in[i][from]; });
  }
}

void run(const Take& op, const Call& call) {
  walk_slices(call.out[0], call.in[1], call.in[0], op.axis, [&](int64_t to, int64_t from) {
    call.out[0][to] = from < 0 ? std::numeric_limits<double>::quiet_NaN() : call.in[0][from];
  });
}

void run(const TakeGrad& op, const Call& call) {
  walk_slices(call.in[0], call.in[1], call.out[0], op.axis, [&](int64_t from, int64_t to) {
    if (to >= 0) call.out[0][to] += call.in[0][from];
  });
}

}  // namespace troupe::reference
