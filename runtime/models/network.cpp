#include "runtime/models/network.h"

#include <algorithm>
#include <set>

#include "runtime/core/error.h"
#include "runtime/core/overloaded.h"
#include "runtime/graph/gradient.h"

namespace troupe {

bool is_named(const Parameter& parameter, const std::string& name) {
  return parameter.name == name || parameter.name.starts_with(name + ".");
}

std::string Network::next_name(const std::string& kind) {
  return kind + std::to_string(++name_counts_[kind]);
}

Value Network::parameter(Parameter parameter) {
  const auto names_it = [&](const std::string& name) { return is_named(parameter, name); };
  parameter.is_frozen = parameter.segment != kStatistics &&
                        (parameter.is_frozen || std::ranges::any_of(frozen_, names_it));
  const Parameter& placed = layout_.add(std::move(parameter));
  const DType stored = wire_type(placed.segment, precision_.wire);
  const Port port{placed.segment, placed.offset * size_of(stored)};
  const Value value = graph_.input({stored, placed.shape}, port);
  ports_[value] = port;
  if (!parameters_.emplace(placed.name, value).second)
    throw InputError("two parameters have the name `{}`", placed.name);
  if (placed.segment != kStatistics && !placed.is_frozen) trainable_.push_back(value);
  return placed.segment == kWeights ? cast(graph_, value, precision_.compute) : value;
}

Value Network::embedded(const StepFields& fields, size_t index) {
  const Value value = trainable_.emplace_back(input(fields.inputs[index]));
  embedded_inputs_.push_back(value);
  ports_[value] = fields.input_gradients[index].port;
  return cast(graph_, value, precision_.compute);
}

void Network::observe(Value statistic, Value observed) { observed_[statistic] = observed; }

Value Network::dropout(Value x, float rate) {
  return troupe::dropout(graph_, x, dropout_key_.value(), {rate, dropout_count_++});
}

std::vector<std::string> Network::unreached_from(Value scores) {
  const auto reached = all_gradients(graph_, scores, scores, trainable_);
  std::vector<std::string> names;
  for (const auto& [name, value] : parameters_) {
    if (!reached.contains(value) && std::ranges::binary_search(trainable_, value))
      names.push_back(name);
  }
  return names;
}

InputParameters Network::find_input_parameters() const {
  InputParameters parameters;
  for (const Value input : embedded_inputs_) parameters.push_back(find_parameters_of_input(input));
  return parameters;
}

std::optional<std::vector<std::string>> Network::find_parameters_of_input(Value input) const {
  std::set<Value> aligned{input};  // The values whose columns are those of `input`.
  std::vector<std::string> names;
  const auto add_parameter = [&](Value value) {
    const auto found =
        std::ranges::find(parameters_, value, [](const auto& entry) { return entry.second; });
    if (found != parameters_.end()) names.push_back(found->first);
    return found != parameters_.end();
  };
  bool is_consumed = false;
  for (const Node& node : graph_.nodes()) {
    const auto is_aligned = [&](Value value) { return aligned.contains(value); };
    if (std::ranges::none_of(node.inputs, is_aligned)) continue;
    const auto pass_through = [&] { return aligned.insert(node.outputs[0]).second; };
    const bool is_supported = std::visit(
        Overloaded{
            [&](const Activate&) { return pass_through(); },
            [&](const Cast&) { return pass_through(); },
            [&](const Reshape&) {
              return shape(node.outputs[0]) == shape(input) && pass_through();
            },
            [&](const Normalize&) {
              return std::ranges::all_of(std::span(node.inputs).subspan(1), add_parameter) &&
                     pass_through();
            },
            [&](const MatMul& op) {
              is_consumed = true;
              return !op.transpose_a && !op.transpose_b && add_parameter(node.inputs[1]);
            },
            [](const PairDots&) { return true; },
            [](const auto&) { return false; },
        },
        node.op);
    if (!is_supported) return {};
  }
  return is_consumed ? std::optional(names) : std::nullopt;
}

Value Network::output_losses(Value scores, LossKind kind, const StepFields& fields) {
  const Value losses = loss(graph_, scores, input(fields.targets), kind);
  graph_.output(losses, fields.losses.port);
  return losses;
}

Graph Network::finish_training(Value scores, LossKind kind, const StepFields& fields) {
  const Value losses = output_losses(scores, kind, fields);
  const std::vector<Value> slopes =
      gradients(graph_, losses, input(fields.sample_weights), trainable_);
  for (size_t i = 0; i < trainable_.size(); ++i) graph_.output(slopes[i], ports_.at(trainable_[i]));
  std::vector<Value> statistics;
  for (const auto& [statistic, observed] : observed_)
    graph_.output(statistics.emplace_back(observed), ports_.at(statistic));
  graph_.output(sum_squares(graph_, slopes), fields.gradient_squares.port);
  if (!statistics.empty())
    graph_.output(sum_squares(graph_, statistics), fields.statistic_squares.port);
  return std::move(graph_);
}

Graph Network::finish_scoring(Value scores, LossKind kind, const StepFields& fields) {
  graph_.output(scores, fields.scores.port);
  output_losses(scores, kind, fields);
  return std::move(graph_);
}

}  // namespace troupe
