#include "runtime/models/two_tower.h"

#include "runtime/core/error.h"

namespace troupe {

TwoTower::TwoTower(TwoTowerSettings settings) : settings_(std::move(settings)) {
  const Table pattern{"", settings_.width, settings_.spread};
  for (const char* name : {"user", "item"}) tables_.emplace_back(pattern).name = name;
  for (const Side side : {kUser, kItem}) {
    const TowerSettings& tower = settings_.towers[side];
    const bool overlaps = tower.layers.empty();
    InputPlan& input = inputs_[side];
    if (tower.id_weight > 0) input.add_vector(pattern.width, overlaps);
    if (side == kUser && settings_.history > 0)
      history_offset_ = input.add_vector(pattern.width, overlaps);
    input.add(tower.features, pattern, overlaps, tables_);
    if (input.width == 0)
      throw InputError("{}: the {} tower has no id and no features", settings_.origin,
                       tables_[side].name);
  }
  Network network({}, {});
  const auto [users, items] = build_towers(network, encoding_fields(), 1);
  if (network.shape(users) != network.shape(items)) {
    throw InputError("{}: the towers must give vectors of one width, but give {} and {}",
                     settings_.origin, network.shape(users).back(), network.shape(items).back());
  }
  vector_width_ = network.shape(users).back();
  layout_ = network.layout();
  outline_ = network.outline();
  input_parameters_ = network.find_input_parameters();
}

Recipe TwoTower::recipe(const RecordFiles& files) const {
  std::array<Schema, 2> profiles;
  Schema schema;
  for (const Side side : {kUser, kItem}) {
    profiles[side] = {schema.emplace_back(settings_.towers[side].column, Column::Kind::key, side)};
    inputs_[side].add_columns_to(profiles[side]);
  }
  for (const Side side : {kUser, kItem}) {
    if (files.sides[side].files.empty()) inputs_[side].add_columns_to(schema);
  }
  Recipe recipe = recipe_for(files, tables_, std::move(schema));
  recipe.profiles = std::move(profiles);
  return recipe;
}

int64_t TwoTower::item_rows(int64_t batch_size, int64_t candidates) const {
  if (settings_.loss == TwoTowerSettings::Loss::sampled)
    return batch_size * (1 + settings_.negatives);
  return std::min(batch_size + settings_.negatives, candidates);
}

std::vector<TensorType> TwoTower::input_types(int64_t users, int64_t items) const {
  return {{DType::f32, {users, static_cast<int64_t>(inputs_[kUser].width)}},
          {DType::f32, {items, static_cast<int64_t>(inputs_[kItem].width)}},
          {DType::f32, {items}}};
}

StepFields TwoTower::training_fields(int64_t batch_size, int64_t item_rows) const {
  return {{batch_size, 1}, {DType::i32, {batch_size}}, input_types(batch_size, item_rows)};
}

StepFields TwoTower::encoding_fields() const {
  return {{kEncodedRows, static_cast<int64_t>(vector_width_)},
          {DType::i32, {1}},
          input_types(kEncodedRows, kEncodedRows)};
}

std::array<Value, 2> TwoTower::build_towers(Network& network, const StepFields& fields,
                                            float user_length) const {
  std::array<Value, 2> vectors;
  for (const Side side : {kUser, kItem}) {
    const Value x =
        build_layers(network, settings_.towers[side].layers, network.embedded(fields, side));
    const float length = side == kUser ? user_length : 1;
    Graph& graph = network.graph();
    vectors[side] = settings_.is_cosine ? unit_rows(graph, x, length)
                                        : cast(graph, x, graph.type(x).dtype, length);
  }
  return vectors;
}

Graph TwoTower::training_graph(const StepFields& fields, Precision precision) const {
  Network network(precision, {});
  Graph& graph = network.graph();
  network.train_with(network.input(fields.dropout_key));
  const auto [users, items] = build_towers(network, fields, 1 / settings_.temperature);
  Value scores;
  if (settings_.loss == TwoTowerSettings::Loss::in_batch) {
    scores = matmul(graph, users, items, network.input(fields.inputs[kItemBiases]),
                    {.transpose_b = true});
  } else {
    const int64_t batch_size = network.shape(users)[0];
    const int64_t width = network.shape(users)[1];
    const int64_t each = 1 + settings_.negatives;
    const Value user_rows = reshape(graph, users, {batch_size, 1, width});
    const Value item_rows = reshape(graph, items, {batch_size, each, width});
    scores = reshape(graph, batch_matmul(graph, user_rows, item_rows, {.transpose_b = true}),
                     {batch_size, each});
  }
  return network.finish_training(scores, LossKind::cross_entropy, fields);
}

Graph TwoTower::encoding_graph(Side side) const {
  const StepFields fields = encoding_fields();
  Network network({}, {});
  network.graph().output(build_towers(network, fields, 1)[side], fields.scores.port);
  return std::move(network.graph());
}

ServingGraph TwoTower::serving_graph(int64_t rows) const {
  Network network({}, {});
  for (const Value vectors : build_towers(network, training_fields(rows, rows), 1))
    network.graph().output(vectors, {});
  return {std::move(network.graph()),
          {"user_features", "item_features"},
          {"user_vector", "item_vector"}};
}

}  // namespace troupe
