#include "runtime/models/model.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/models/expr/state.h"

namespace troupe {
namespace {

void require_parameter(const Layout& layout, const std::string& name) {
  std::vector<std::string> names;
  for (const Parameter& parameter : layout.parameters()) {
    if (parameter.segment == kStatistics) continue;
    if (is_named(parameter, name)) return;
    names.push_back(parameter.name);
  }
  throw InputError("cannot freeze `{}`: the parameters that learn are {}", name,
                   fmt::join(names, ", "));
}

void require_same(const Layout& layout, const Layout& other) {
  if (!std::ranges::equal(layout.parameters(), other.parameters(),
                          [](const Parameter& a, const Parameter& b) {
                            return a.name == b.name && a.shape == b.shape && a.segment == b.segment;
                          }))
    throw InputError(
        "the model uses other parameters in an evaluation, or for another batch size, than in "
        "training");
}

}  // namespace

Model::Model(LayerList layers, const TensorType& samples, int64_t batch_size, Feed feed)
    : layers_(std::move(layers)),
      feed_(feed),
      sample_shape_(samples.shape.begin() + 1, samples.shape.end()) {
  const size_t named = layers_.frozen.size();
  discover(samples, batch_size);
  for (const std::string& name : std::span(layers_.frozen).first(named))
    require_parameter(layout_, name);
  Network network({}, layers_.frozen);
  build_scores(network, samples, fields(batch_size), feed_);
  require_same(layout_, network.layout());
  layout_ = network.layout();
  outline_ = network.outline();
  if (layout_.trainable_count() == 0 && tables_.empty()) {
    throw InputError(
        "{}: the model has nothing to learn: it needs a `conv` or `dense` layer that is not frozen",
        layers_.layers.back().origin);
  }
}

/// Finds the parameters, the tables and the number of scores, and freezes what no gradient reaches.
void Model::discover(const TensorType& samples, int64_t batch_size) {
  Network network({}, layers_.frozen);
  const StepFields step = fields(batch_size);
  network.train_with(network.input(step.dropout_key));
  if (feed_ == Feed::values) {
    network.look_up = [&](const Table& table, size_t column) {
      lookups_.push_back({find_or_add(tables_, table), column});
      return network.graph().input({DType::f32, {batch_size, table.width}}, {});
    };
  }
  const Value scores = build_scores(network, samples, step, feed_);
  const Shape shape = network.shape(scores);
  if (shape.size() != 2 || shape[0] != batch_size) {
    throw InputError(
        "{}: the last layer must give scores [batch, outputs], but gives {}; end the "
        "model with `flatten` and `dense`",
        layers_.layers.back().origin, to_string(shape));
  }
  outputs_ = shape[1];
  layout_ = network.layout();
  layers_.frozen.append_range(network.unreached_from(scores));
}

float Model::input_factor(const TensorType& samples) const {
  return samples.dtype == DType::u8 && !layers_.takes_ids ? 1.0F / 255 : 1.0F;
}

TensorType Model::values_type(int64_t batch_size) const {
  TensorType type{DType::f32, sample_shape_};
  type.shape.insert(type.shape.begin(), batch_size);
  return type;
}

StepFields Model::fields(int64_t batch_size) const {
  const Shape scores{batch_size, outputs_};
  std::vector inputs{feed_ == Feed::picks ? TensorType{DType::i32, {batch_size, kPickWords}}
                                          : values_type(batch_size)};
  for (const Lookup& lookup : lookups_)
    inputs.push_back({DType::f32, {batch_size, tables_[lookup.table].width}});
  return {scores, target_type(loss(), scores), inputs};
}

Value Model::build_scores(Network& network, const TensorType& samples, const StepFields& fields,
                          Feed feed) const {
  Graph& graph = network.graph();
  const auto input = [&] {
    if (feed == Feed::values && fields.inputs[0].type.size() == 0)
      return filled(fields.inputs[0].type.shape, 0);
    if (feed == Feed::values) return expr_of(network, network.input(fields.inputs[0]));
    // Other numbers than pixels may be ids, which bf16 would round.
    const float factor = input_factor(samples);
    const Value all = graph.input(samples, {kImagesSlot});
    return expr_of(network, gather_images(graph, all, network.input(fields.inputs[0]), factor,
                                          factor == 1 ? DType::f32 : network.precision().compute));
  };
  if (!network.look_up && !lookups_.empty()) {
    network.look_up = [&, count = size_t{0}](const Table& table, size_t column) mutable {
      if (count == lookups_.size() || tables_[lookups_[count].table].name != table.name ||
          lookups_[count].column != column)
        throw InputError("the model must make the same lookups each time");
      return network.embedded(fields, ++count);
    };
  }
  return value_of(network, build_layers(network, layers_.layers, input()));
}

Graph Model::training_graph(const TensorType& samples, int64_t batch_size,
                            Precision precision) const {
  const StepFields step = fields(batch_size);
  Network network(precision, layers_.frozen);
  network.train_with(network.input(step.dropout_key));
  const Value scores = build_scores(network, samples, step, feed_);
  require_same(layout_, network.layout());
  return network.finish_training(scores, loss(), step);
}

Graph Model::scoring_graph(const TensorType& samples, int64_t batch_size) const {
  const StepFields step = fields(batch_size);
  Network network({}, layers_.frozen);
  const Value scores = build_scores(network, samples, step, feed_);
  require_same(layout_, network.layout());
  return network.finish_scoring(scores, loss(), step);
}

ServingGraph Model::serving_graph(int64_t batch_size) const {
  StepFields step = fields(batch_size);
  step.inputs[0].type = values_type(batch_size);
  Network network({}, layers_.frozen);
  network.graph().output(build_scores(network, {}, step, Feed::values), {});
  ServingGraph serving{std::move(network.graph()), {}, {"scores"}};
  if (element_count(sample_shape_) > 0) serving.inputs.emplace_back("input");
  for (const Lookup& lookup : lookups_) {
    const std::string name = fmt::format("{}_{}", tables_[lookup.table].name, lookup.column);
    serving.inputs.push_back(!std::ranges::contains(serving.inputs, name)
                                 ? name
                                 : fmt::format("{}_{}", name, serving.inputs.size()));
  }
  return serving;
}

}  // namespace troupe
