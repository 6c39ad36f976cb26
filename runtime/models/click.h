#pragma once

#include "runtime/models/features.h"
#include "runtime/models/network.h"

namespace troupe {

struct ClickSettings {
  std::string label = "label";
  uint32_t width = 16;
  Features features;
  bool has_pairs = true;
  std::vector<Layer> layers;
  float spread = 0.02F;
};

/// Predicts a click as DeepFM does: its logit is the sum of a linear term, the dot products of all
/// pairs of the features' vectors, and the result of some layers.
class ClickModel {
 public:
  /// The label's place in the recipe's schema.
  static constexpr size_t kLabelColumn = 0;

  explicit ClickModel(ClickSettings settings);

  const std::vector<Table>& tables() const { return tables_; }
  const Layout& layout() const { return layout_; }
  const std::vector<LayerOutline>& outline() const { return outline_; }
  const InputParameters& get_input_parameters() const { return input_parameters_; }
  const InputPlan& input() const { return input_; }
  Recipe recipe(const RecordFiles& files) const;

  StepFields fields(int64_t batch_size) const;
  Graph training_graph(const StepFields& fields, Precision precision) const;
  /// Gives the logits and the losses, in fp32.
  Graph scoring_graph(const StepFields& fields) const;
  ServingGraph serving_graph(int64_t batch_size) const;

 private:
  Value build_logits(Network& network, const StepFields& fields) const;

  ClickSettings settings_;
  std::vector<Table> tables_;
  InputPlan input_;
  Layout layout_;
  std::vector<LayerOutline> outline_;
  InputParameters input_parameters_;
};

}  // namespace troupe
