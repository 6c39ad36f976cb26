#pragma once

#include "runtime/models/features.h"
#include "runtime/models/network.h"

namespace troupe {

struct TowerSettings {
  std::string column;
  float id_weight = 1;  ///< Of the id's own row; 0 for none.
  Features features;
  std::vector<Layer> layers;  ///< Without any, the tower is the sum of its rows.
};

struct TwoTowerSettings {
  enum class Loss : uint8_t {
    in_batch,  ///< A softmax over the batch's items and `negatives` more.
    sampled,   ///< A softmax over each sample's item and `negatives` of its own. With one, it is
               ///< BPR.
  };

  uint32_t width = 64;
  std::array<TowerSettings, 2> towers{{{"user"}, {"item"}}};  ///< By Side.
  uint32_t history = 0;  ///< How many of a user's other items a training sample averages.
  bool is_cosine = true;
  float temperature = 0.1F;
  float spread = 0.1F;
  Loss loss = Loss::in_batch;
  uint32_t negatives = 0;
  std::string origin;
};

/// Gives users and items a vector each, whose dot product scores the pair.
class TwoTower {
 public:
  /// The inputs of a step are a matrix for each Side, and then this for the in-batch loss.
  static constexpr size_t kItemBiases = 2;
  /// How many rows an encoding step has.
  static constexpr int64_t kEncodedRows = 256;

  /// Throws InputError if the towers do not fit each other.
  explicit TwoTower(TwoTowerSettings settings);

  const TwoTowerSettings& settings() const { return settings_; }
  const std::vector<Table>& tables() const { return tables_; }
  const Layout& layout() const { return layout_; }
  const std::vector<LayerOutline>& outline() const { return outline_; }
  const InputParameters& get_input_parameters() const { return input_parameters_; }
  Recipe recipe(const RecordFiles& files) const;

  /// An id's own row comes first in its input.
  const InputPlan& input(Side side) const { return inputs_[side]; }
  size_t history_offset() const { return history_offset_; }
  size_t vector_width() const { return vector_width_; }

  /// How many items a training step scores, if there are `candidates` in all.
  int64_t item_rows(int64_t batch_size, int64_t candidates) const;
  StepFields training_fields(int64_t batch_size, int64_t item_rows) const;
  Graph training_graph(const StepFields& fields, Precision precision) const;
  /// Gives one side's vectors as the scores, in fp32.
  StepFields encoding_fields() const;
  Graph encoding_graph(Side side) const;
  ServingGraph serving_graph(int64_t rows) const;

 private:
  std::vector<TensorType> input_types(int64_t users, int64_t items) const;
  std::array<Value, 2> build_towers(Network& network, const StepFields& fields,
                                    float user_length) const;

  TwoTowerSettings settings_;
  std::vector<Table> tables_;
  std::array<InputPlan, 2> inputs_;
  size_t history_offset_ = 0;
  size_t vector_width_ = 1;
  Layout layout_;
  std::vector<LayerOutline> outline_;
  InputParameters input_parameters_;
};

}  // namespace troupe
