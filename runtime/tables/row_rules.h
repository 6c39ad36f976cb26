#pragma once

#include <troupe/optimizer.h>

#include <span>
#include <variant>
#include <vector>

#include "runtime/cpu/short_loops.h"
#include "runtime/graph/updates/update_rule.h"

// How a gradient changes one row of an embedding table. Only the rows of a batch change.
namespace troupe {

/// A row's numbers. Its states start as zeros.
struct RowUpdate {
  const float* __restrict gradient;
  float factor;  ///< For the gradient.
  float* __restrict values;
  float* __restrict states;
  size_t width;
};

/// A dense rule, on the rows that have a gradient: lazy Adam, for one.
template <class Rule>
struct Lazy {
  Rule rule;

  static size_t state_count(size_t width) { return Rule::kStates * width; }
  void prepare(double rate, uint64_t update, uint64_t /*samples*/) { rule.prepare(rate, update); }

  void apply(const RowUpdate row) const {
    cpu::for_each_of(row.width, [row, rule = rule](size_t i) {
      std::array<float, Rule::kStates> state;
      for (int s = 0; s < Rule::kStates; ++s) state[s] = row.states[s * row.width + i];
      rule.apply(row.gradient[i] * row.factor, row.values[i], state.data());
      for (int s = 0; s < Rule::kStates; ++s) row.states[s * row.width + i] = state[s];
    });
  }
};

/// Adagrad with one sum for a whole row, of the mean of its squared gradients, as in FBGEMM.
struct RowAdagrad {
  Adagrad settings;

  static size_t state_count(size_t /*width*/) { return 1; }
  void prepare(double rate, uint64_t update, uint64_t /*samples*/) {
    settings.prepare(rate, update);
  }

  void apply(const RowUpdate row) const {
    const auto gradient = [row, decay = settings.weight_decay](size_t i) {
      return row.gradient[i] * row.factor + decay * row.values[i];
    };
    const float squares =
        cpu::sum_of(row.width, [=](size_t i) { return gradient(i) * gradient(i); });
    row.states[0] += squares / row.width;
    const float step = settings.rate / (std::sqrt(row.states[0]) + settings.epsilon);
    cpu::for_each_of(row.width, [=](size_t i) { row.values[i] -= step * gradient(i); });
  }
};

/// FTRL-Proximal (McMahan and others, 2013). Its settings are meant for the gradients of single
/// samples, so it takes a batch's sum where the other rules take the mean.
struct Ftrl {
  float beta = 1;
  float l1 = 0;
  float l2 = 0;
  float rate = 0;
  float samples = 1;

  static size_t state_count(size_t width) { return 2 * width; }
  void prepare(double learning_rate, uint64_t /*update*/, uint64_t sample_count) {
    rate = static_cast<float>(learning_rate);
    samples = static_cast<float>(sample_count);
  }

  /// The paper's z is kept multiplied by the rate, which lets a schedule take that to zero.
  void apply(const RowUpdate row) const {
    float* linear = row.states;
    float* squares = row.states + row.width;
    for (size_t i = 0; i < row.width; ++i) {
      const float gradient = row.gradient[i] * row.factor * samples;
      const float root_before = std::sqrt(squares[i]);
      squares[i] += gradient * gradient;
      const float root = std::sqrt(squares[i]);
      linear[i] += rate * gradient - (root - root_before) * row.values[i];
      const float excess = std::max(std::fabs(linear[i]) - rate * l1, 0.0F);
      const float value = -std::copysign(excess, linear[i]) / (beta + root + rate * l2);
      row.values[i] = root > 0 ? value : row.values[i];
    }
  }
};

/// A user's optimizer, called for each row.
struct UsersRule {
  int states = 0;
  Optimizer* optimizer = nullptr;  ///< Each shard sets its own.
  mutable Slice slice;             ///< These two are only room to work in.
  mutable std::vector<float> gradient;

  size_t state_count(size_t width) const { return states * width; }
  void prepare(double rate, uint64_t update, uint64_t /*samples*/) { slice = {rate, update}; }

  void apply(const RowUpdate row) const {
    gradient.resize(row.width);
    for (size_t i = 0; i < row.width; ++i) gradient[i] = row.gradient[i] * row.factor;
    slice.gradient = gradient;
    slice.values = {row.values, row.width};
    for (int s = 0; s < states; ++s) slice.states[s] = {row.states + s * row.width, row.width};
    optimizer->update(slice);
  }
};

using RowRule = std::variant<RowAdagrad, Lazy<Sgd>, Lazy<Adam>, Ftrl, UsersRule>;

inline size_t state_count(const RowRule& rule, size_t width) {
  return std::visit([&](const auto& held) { return held.state_count(width); }, rule);
}

}  // namespace troupe
