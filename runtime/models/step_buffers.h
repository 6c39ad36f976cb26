#pragma once

#include <span>

#include "runtime/core/tensor.h"
#include "runtime/graph/graph.h"

namespace troupe {

/// One tensor within the batch buffer or the report buffer.
struct Field {
  TensorType type;
  Port port;

  size_t end_bytes() const { return port.offset_bytes + type.bytes(); }
  Buffer of(const Buffer& buffer) const { return buffer.slice(port.offset_bytes, type.bytes()); }

  template <class T>
  std::span<T> in(const Buffer& buffer) const {
    return of(buffer).as<T>();
  }
};

/// The small inputs and outputs of one step. Each kind shares one buffer, so one transfer moves it.
struct StepFields {
  StepFields(const Shape& scores_shape, const TensorType& target_type,
             const std::vector<TensorType>& input_types);

  Field dropout_key;
  Field sample_weights;
  Field targets;
  std::vector<Field> inputs;  ///< The model's own: the picks of images, or embedded features.

  Field gradient_squares;   ///< Training only.
  Field statistic_squares;  ///< Training only, and only if the model keeps statistics.
  Field losses;
  Field scores;                        ///< Scoring only.
  std::vector<Field> input_gradients;  ///< As far apart as the inputs. Only of embedded features.

  /// Embedded features are floats, so all inputs can be seen as one array, with this one's place in
  /// it.
  size_t input_place(size_t index) const {
    return (inputs[index].port.offset_bytes - inputs[0].port.offset_bytes) / sizeof(float);
  }
  std::span<float> all_inputs(const Buffer& batch) const {
    return batch.as<float>().subspan(inputs[0].port.offset_bytes / sizeof(float));
  }
  std::span<const float> all_input_gradients(const Buffer& report) const {
    return report.as<float>().subspan(input_gradients[0].port.offset_bytes / sizeof(float));
  }

  size_t batch_bytes() const { return inputs.back().end_bytes(); }
  size_t report_bytes() const { return input_gradients.back().end_bytes(); }
};

}  // namespace troupe
