#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "runtime/graph/graph.h"
#include "runtime/models/step_buffers.h"
#include "runtime/params/layout.h"
#include "runtime/tables/table.h"

namespace troupe {

/// A model's programs read these buffers. The first three are the segments of the parameters.
enum InputSlot : uint8_t { kImagesSlot = kSegments.size(), kBatchSlot, kInputSlots };
/// They write the gradient of each segment, or for statistics the batch's own, and then this.
enum OutputSlot : uint8_t { kReportSlot = kSegments.size(), kOutputSlots };

struct Precision {
  DType compute = DType::f32;  ///< Of activations and products.
  DType wire = DType::f32;     ///< Of the weights and their gradient, outside the program.
  bool allows_tf32 = false;    ///< See Graph::allows_tf32.
};

/// A model for other programs to run. Those of its inputs that are not parameters have these names.
struct ServingGraph {
  Graph graph;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// Whether `name` is that of the parameter or of its layer.
bool is_named(const Parameter& parameter, const std::string& name);

using InputParameters = std::vector<std::optional<std::vector<std::string>>>;

/// A graph under construction, with the parameters that its layers declare.
class Network {
 public:
  Network(Precision precision, std::vector<std::string> frozen)
      : precision_(precision), frozen_(std::move(frozen)) {
    graph_.set_allows_tf32(precision.allows_tf32);
  }

  /// Makes this a training graph, whose dropout draws from `key`.
  void train_with(Value key) { dropout_key_ = key; }
  bool is_training() const { return dropout_key_.has_value(); }

  Precision precision() const { return precision_; }
  Graph& graph() { return graph_; }
  const Graph& get_graph() const { return graph_; }
  const Layout& layout() const { return layout_; }
  std::vector<LayerOutline>& outline() { return outline_; }
  Shape shape(Value value) const { return graph_.type(value).shape; }

  Value input(const Field& field) { return graph_.input(field.type, field.port); }
  /// One of the step's inputs, in the type to compute with. Training gives its gradient too.
  Value embedded(const StepFields& fields, size_t index);

  /// "conv1", then "conv2", and so on.
  std::string next_name(const std::string& kind);
  /// Declares a parameter, and returns it in the type to compute with.
  Value parameter(Parameter parameter);
  /// Has the shards move the running `statistic` toward what this batch `observed`.
  void observe(Value statistic, Value observed);
  Value dropout(Value x, float rate);

  /// Gives the rows of a table for a column of ids. Empty if the samples have no ids.
  std::function<Value(const Table&, size_t column)> look_up;

  /// The parameters that should learn, but that no gradient from `scores` reaches.
  std::vector<std::string> unreached_from(Value scores);

  /// For each call of `embedded`: the parameters whose first axis runs over that input's columns.
  /// Nothing if the model also depends on the order of the columns in another way.
  InputParameters find_input_parameters() const;

  /// These two use the network up. This one outputs the losses; the gradients and the observed
  /// statistics, each in the place of its parameter; and the sums of the squares of those.
  Graph finish_training(Value scores, LossKind kind, const StepFields& fields);
  /// Outputs the scores and the losses.
  Graph finish_scoring(Value scores, LossKind kind, const StepFields& fields);

 private:
  std::optional<std::vector<std::string>> find_parameters_of_input(Value input) const;
  Value output_losses(Value scores, LossKind kind, const StepFields& fields);

  Precision precision_;
  std::vector<std::string> frozen_;
  std::optional<Value> dropout_key_;
  uint32_t dropout_count_ = 0;
  Graph graph_;
  Layout layout_;
  std::vector<LayerOutline> outline_;
  std::map<std::string, int> name_counts_;
  std::map<std::string, Value> parameters_;
  std::map<Value, Port> ports_;
  std::vector<Value> trainable_;
  std::vector<Value> embedded_inputs_;
  std::map<Value, Value> observed_;
};

}  // namespace troupe
