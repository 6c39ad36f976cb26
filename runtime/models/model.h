#pragma once

#include "runtime/graph/formulas/pick.h"
#include "runtime/models/layers.h"
#include "runtime/models/network.h"
#include "runtime/models/step_buffers.h"

namespace troupe {

/// Turns a list of layers into parameters, and into graphs for any batch size.
class Model {
 public:
  /// How a step gets its samples.
  enum class Feed : uint8_t {
    picks,   ///< It gathers them from the data set, u8 or f32 [count, height, width, channels].
    values,  ///< They are written into its first input, and embedded ids into those that follow.
  };
  /// One call of Net::embedding.
  struct Lookup {
    uint32_t table = 0;
    size_t column = 0;
  };

  /// `samples` is the type of a data set. Throws InputError if the layers do not fit it, or each
  /// other, in batches of `batch_size`.
  Model(LayerList layers, const TensorType& samples, int64_t batch_size, Feed feed = Feed::picks);

  const Layout& layout() const { return layout_; }
  const std::vector<LayerOutline>& outline() const { return outline_; }
  const std::vector<Table>& tables() const { return tables_; }
  const std::vector<Lookup>& lookups() const { return lookups_; }
  LossKind loss() const { return layers_.loss; }
  /// How many scores the last layer gives for a sample.
  int64_t outputs() const { return outputs_; }
  /// What a sample's numbers are multiplied by.
  float input_factor(const TensorType& samples) const;
  StepFields fields(int64_t batch_size) const;

  /// Gives the push, its sums of squares and the losses.
  Graph training_graph(const TensorType& samples, int64_t batch_size, Precision precision) const;
  /// Gives the scores and the losses, in fp32.
  Graph scoring_graph(const TensorType& samples, int64_t batch_size) const;
  ServingGraph serving_graph(int64_t batch_size) const;

 private:
  Value build_scores(Network& network, const TensorType& samples, const StepFields& fields,
                     Feed feed) const;
  void discover(const TensorType& samples, int64_t batch_size);
  TensorType values_type(int64_t batch_size) const;

  LayerList layers_;
  Feed feed_;
  Shape sample_shape_;
  Layout layout_;
  std::vector<LayerOutline> outline_;
  std::vector<Table> tables_;
  std::vector<Lookup> lookups_;
  int64_t outputs_ = 0;
};

}  // namespace troupe
