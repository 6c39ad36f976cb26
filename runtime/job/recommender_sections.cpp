// The `model` of a job that trains a recommender.

#include <fmt/format.h>

#include "runtime/job/sections.h"

#include "runtime/job/input_columns.h"
#include "runtime/job/records_section.h"

namespace troupe {
namespace {

constexpr uint64_t kMaxEmbeddingWidth = 4096;

Features read_features(const Setting& owner) {
  Features features{.numbers = read_names(owner["numbers"])};
  for (const Setting& item : owner["features"].one_or_more()) {
    Feature pattern;
    if (item.is_map()) {
      item.allow({"column", "table", "split", "pool"});
      if (!item["column"].is_given()) item["column"].refuse("is missing");
      read_name(item["table"], pattern.table);
      pattern.split = read_separator(item["split"]);
      pattern.is_mean = !item["pool"].is_given() || item["pool"].choice({"mean", "sum"}) == 0;
    }
    for (const std::string& name : read_names(item.is_map() ? item["column"] : item)) {
      Feature& feature = features.ids.emplace_back(pattern);
      feature.column = name;
      if (feature.table.empty()) feature.table = name;
    }
    if (features.ids.size() > kMaxColumns)
      item.refuse(fmt::format("is past the limit of {} columns", kMaxColumns));
  }
  return features;
}

/// Checkpoints keep these texts, so the text for a given model must never change.
std::string text_of(const Features& features) {
  std::string text;
  for (const Feature& feature : features.ids) {
    text += feature.column + (feature.table == feature.column ? "" : " in " + feature.table);
    text += feature.split.empty() ? ", " : (feature.is_mean ? " mean, " : " sum, ");
  }
  for (const std::string& name : features.numbers) text += "number " + name + ", ";
  return text;
}

void read_tower(const Setting& in, TowerSettings& tower, Job& job) {
  std::string& text = job.model_text;
  read_name(in["column"], tower.column);
  in["id"].read(tower.id_weight, {0, 1000});
  tower.features = read_features(in);
  text += fmt::format("[id {}, {}", tower.id_weight, text_of(tower.features));
  tower.layers = read_layers(in["layers"], job);
  text += "], ";
  if (tower.layers.empty() && !tower.features.numbers.empty())
    in["numbers"].refuse("needs `layers`, since a tower without them only adds up vectors");
}

TwoTowerSettings read_two_tower(const Setting& in, Job& job) {
  in.allow({"width", "user", "item", "score", "temperature", "loss", "negatives", "spread"});
  in["user"].allow({"column", "id", "history", "features", "numbers", "layers"});
  in["item"].allow({"column", "id", "features", "numbers", "layers"});
  TwoTowerSettings model{.origin = in.origin()};
  in["width"].read(model.width, 1, kMaxEmbeddingWidth);
  in["user"]["history"].read(model.history, 0, 10'000);
  in["spread"].read(model.spread, {1e-6, 100});
  const size_t loss = in["loss"].is_given() ? in["loss"].choice({"in_batch", "sampled", "bpr"}) : 0;
  const bool is_bpr = loss == 2;
  if (loss > 0) {
    model.loss = TwoTowerSettings::Loss::sampled;
    model.negatives = is_bpr ? 1 : 32;
  }
  if (is_bpr && in["negatives"].is_given())
    in["negatives"].refuse("is always 1 for bpr; use `loss: sampled` for more");
  in["negatives"].read(model.negatives, loss > 0 ? 1 : 0, 100'000);
  model.is_cosine = in["score"].is_given() ? in["score"].choice({"cosine", "dot"}) == 0 : !is_bpr;
  if (!model.is_cosine) model.temperature = 1;
  in["temperature"].read(model.temperature, {0.001, 1000});

  job.model_text =
      fmt::format("two_tower {} {}{}, ", model.width, model.is_cosine ? "cosine" : "dot",
                  model.history > 0 ? " with history" : "");
  read_tower(in["user"], model.towers[kUser], job);
  read_tower(in["item"], model.towers[kItem], job);
  if (model.towers[kUser].column == model.towers[kItem].column)
    in["item"]["column"].refuse("is the user's column too");
  return model;
}

ClickSettings read_click(const Setting& in, Job& job) {
  in.allow({"label", "width", "features", "numbers", "pairs", "layers", "spread"});
  ClickSettings model{.features = read_features(in)};
  if (model.features.ids.empty()) in["features"].refuse("must name at least one column of ids");
  read_name(in["label"], model.label);
  if (std::ranges::count(model.features.ids, model.label, &Feature::column) +
          std::ranges::count(model.features.numbers, model.label) >
      0)
    in["label"].refuse("is also a feature, which would give the answer away");
  in["width"].read(model.width, 1, kMaxEmbeddingWidth);
  in["pairs"].read(model.has_pairs);
  in["spread"].read(model.spread, {0, 100});
  job.model_text = fmt::format("click {}{}, {}", model.width, model.has_pairs ? " with pairs" : "",
                               text_of(model.features));
  model.layers = read_layers(in["layers"], job);
  return model;
}

void append_feature_columns(const Setting& owner, size_t width, std::vector<InputColumn>& columns) {
  const Features features = read_features(owner);
  for (const Feature& feature : features.ids)
    columns.push_back({feature.column, feature.table, width});
  for (const std::string& name : features.numbers) columns.push_back({name, "", 1});
}

}  // namespace

std::vector<std::vector<InputColumn>> read_input_columns(Document job) {
  const Setting model = Setting(&job, "", job.origin)["model"];
  std::vector<std::vector<InputColumn>> inputs;
  if (model.has("click")) {
    ClickSettings click;
    model["click"]["width"].read(click.width, 1, kMaxEmbeddingWidth);
    append_feature_columns(model["click"], click.width, inputs.emplace_back());
  } else if (model.has("two_tower")) {
    TwoTowerSettings towers;
    model["two_tower"]["width"].read(towers.width, 1, kMaxEmbeddingWidth);
    for (const char* side : {"user", "item"}) {
      const Setting tower = model["two_tower"][side];
      std::vector<InputColumn>& columns = inputs.emplace_back();
      if (tower["layers"].items().empty()) continue;
      if (!tower["id"].is_given() || tower["id"].number({0}) > 0)
        columns.push_back({"the id", side, towers.width});
      if (tower["history"].is_given() && tower["history"].number({0}) > 0)
        columns.push_back({"the history", "item", towers.width});
      append_feature_columns(tower, towers.width, columns);
    }
  }
  return inputs;
}

std::map<std::string, int> count_tower_layers(Document job, const std::string& side) {
  std::map<std::string, int> counts;
  const Setting layers = Setting(&job, "", job.origin)["model"]["two_tower"][side]["layers"];
  for (const Setting& layer : layers.items()) {
    const std::string kind = layer.is_map() ? layer.entries().at(0).key() : layer.text();
    if (layer.is_map() ? kind != "dropout" : kind == "batch_norm") ++counts[kind];
  }
  return counts;
}

void read_recommender(const Setting& root, Job& job) {
  const Setting model = root["model"];
  if (model.entries().size() != 1)
    model.refuse("must hold one of `layers`, `two_tower` and `click`");
  Recommender& recommender = job.recommender.emplace();
  if (model.has("two_tower")) {
    recommender.model = read_two_tower(model["two_tower"], job);
  } else {
    recommender.model = read_click(model["click"], job);
  }
  job.model_text.resize(job.model_text.size() - std::strlen(", "));
  if (!root["data"].is_given()) root["data"].refuse("is missing");
  read_records(root["data"], recommender);
  root["data"]["shuffle"].read(job.data.sampling.shuffle);
  read_tables(root["tables"], root["train"]["optimizer"], job);
}

}  // namespace troupe
