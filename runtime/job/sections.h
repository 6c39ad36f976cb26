#pragma once

#include "runtime/job/job.h"
#include "runtime/job/setting.h"

// The larger sections of a job file.
namespace troupe {

/// Fills the job's `model` and `model_text`.
void read_model(const Setting& model, Job& job);
/// Appends to the job's `model_text`.
std::vector<Layer> read_layers(const Setting& layers, Job& job);
/// Fills the job's `recommender`, `model_text` and `tables`.
void read_recommender(const Setting& root, Job& job);
void read_hit_rate(const Setting& in, Job& job);
std::vector<size_t> read_top_ks(const Setting& top_k);
/// Changes only what `train` has.
void read_train(const Setting& train, Job& job);
void read_devices(const Setting& device, TrainSettings& settings);
/// Tables without an optimizer of their own take `dense_optimizer`, unless that is the default.
void read_tables(const Setting& tables, const Setting& dense_optimizer, Job& job);
/// FfDL's keys. Also expands $DATA_DIR and $RESULT_DIR in the document, and takes out of it what
/// may be secret.
void read_resources(Document& document, Job& job);
/// `gpus: 0` keeps the workers off the GPU, unless a device is named.
void apply_gpus(const Setting& root, Job& job);
std::vector<Check> read_checks(const Setting& checks);
Scenario read_scenario(const Setting& simulate, const ClusterSettings& cluster);

NodeName read_node(const Setting& setting, const ClusterSettings& cluster);

Layer read_users_layer(const Setting& place, const std::string& name, Settings settings, Job& job);
/// Fills the job's `step`, or the layers of its `model`.
void read_users_model(const Setting& model, Job& job);
void read_users_source(const Setting& data, Job& job);
/// All but the rate.
OptimizerSettings read_users_optimizer(const Setting& in, Job& job);
void read_users_metrics(const Setting& metrics, Job& job);
void read_users_actors(const Setting& actors, Job& job);

template <class Map>
Names names_of(const Map& entries) {
  Names names;
  for (const auto& entry : entries) names.emplace_back(entry.first);
  return names;
}

}  // namespace troupe
