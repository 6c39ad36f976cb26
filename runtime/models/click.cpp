#include "runtime/models/click.h"

namespace troupe {

ClickModel::ClickModel(ClickSettings settings) : settings_(std::move(settings)) {
  input_.add(settings_.features, {"", settings_.width, settings_.spread}, false, tables_);
  Network network({}, {});
  build_logits(network, fields(1));
  layout_ = network.layout();
  outline_ = network.outline();
  input_parameters_ = network.find_input_parameters();
}

Recipe ClickModel::recipe(const RecordFiles& files) const {
  Schema schema{{settings_.label, Column::Kind::label}};
  input_.add_columns_to(schema);
  return recipe_for(files, tables_, std::move(schema));
}

StepFields ClickModel::fields(int64_t batch_size) const {
  return {{batch_size, 1},
          {DType::f32, {batch_size, 1}},
          {{DType::f32, {batch_size, static_cast<int64_t>(input_.width)}}}};
}

Value ClickModel::build_logits(Network& network, const StepFields& fields) const {
  Graph& graph = network.graph();
  const Value x = network.embedded(fields, 0);
  // An id's linear weight is one direction of its vector, and so needs no table of its own.
  const std::vector<Layer> last{{DenseLayer{1}, "model.click", "dense 1"}};
  Value logits = build_layers(network, last, x);
  if (const int count = settings_.features.ids.size(); settings_.has_pairs && count > 1)
    logits = add(graph, logits, pair_dots(graph, x, {count, static_cast<int>(settings_.width)}));
  if (!settings_.layers.empty())
    logits =
        add(graph, logits, build_layers(network, last, build_layers(network, settings_.layers, x)));
  return logits;
}

Graph ClickModel::training_graph(const StepFields& fields, Precision precision) const {
  Network network(precision, {});
  network.train_with(network.input(fields.dropout_key));
  return network.finish_training(build_logits(network, fields), LossKind::binary_cross_entropy,
                                 fields);
}

Graph ClickModel::scoring_graph(const StepFields& fields) const {
  Network network({}, {});
  return network.finish_scoring(build_logits(network, fields), LossKind::binary_cross_entropy,
                                fields);
}

ServingGraph ClickModel::serving_graph(int64_t batch_size) const {
  Network network({}, {});
  network.graph().output(build_logits(network, fields(batch_size)), {});
  return {std::move(network.graph()), {"features"}, {"logit"}};
}

}  // namespace troupe
