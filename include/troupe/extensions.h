#pragma once

#include <troupe/actor.h>
#include <troupe/data.h>
#include <troupe/metric.h>
#include <troupe/net.h>
#include <troupe/optimizer.h>
#include <troupe/settings.h>
#include <troupe/step.h>

#pragma GCC visibility push(default)

namespace troupe {

/// What a program adds to Troupe, under the names by which job files use it. The functions are
/// called in every process of a job, more than once, and from several threads at once. An exception
/// ends the job with its message.
struct Extensions {
  template <class Signature>
  using ByName = std::map<std::string, std::function<Signature>>;

  /// `model: {type: NAME}`, or an entry in any list of layers. It gives the scores for `x`.
  ByName<Expr(Net& net, const Expr& x, const Settings&)> models;
  /// `model: {type: NAME}`.
  ByName<StepFunction(Declarations&, const Settings&)> steps;
  /// `data: {source: NAME}`.
  ByName<Data(const Settings&)> sources;
  /// `optimizer: {type: NAME}`, in `train` or `tables`.
  ByName<std::unique_ptr<Optimizer>(const Settings&)> optimizers;
  /// `eval: {metrics: [NAME]}`.
  ByName<std::unique_ptr<Metric>(const Settings&)> metrics;
  /// `actors: [{type: NAME, on: worker 0}]`.
  ByName<std::unique_ptr<Actor>(const Settings&)> actors;
};

/// The entry for a class whose constructor takes the Settings, or nothing.
template <class T>
std::unique_ptr<T> make(const Settings& settings) {
  if constexpr (std::is_constructible_v<T, const Settings&>) {
    return std::make_unique<T>(settings);
  } else {
    return std::make_unique<T>();
  }
}

}  // namespace troupe

#pragma GCC visibility pop
