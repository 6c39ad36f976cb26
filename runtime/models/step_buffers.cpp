#include "runtime/models/step_buffers.h"

#include "runtime/core/arithmetic.h"
#include "runtime/models/network.h"

namespace troupe {
namespace {

Field after(const Field& previous, TensorType type) {
  return {std::move(type),
          {previous.port.slot, round_up(previous.end_bytes(), Buffer::kAlignment)}};
}

}  // namespace

StepFields::StepFields(const Shape& scores_shape, const TensorType& target_type,
                       const std::vector<TensorType>& input_types)
    : dropout_key{{DType::i32, {2}}, {kBatchSlot}},
      sample_weights(after(dropout_key, {DType::f32, {scores_shape[0]}})),
      targets(after(sample_weights, target_type)),
      gradient_squares{{DType::f32, {1}}, {kReportSlot}},
      statistic_squares(after(gradient_squares, {DType::f32, {1}})),
      losses(after(statistic_squares, {DType::f32, {scores_shape[0]}})),
      scores(after(losses, {DType::f32, scores_shape})) {
  for (const TensorType& type : input_types) {
    inputs.push_back(after(inputs.empty() ? targets : inputs.back(), type));
    input_gradients.push_back(
        after(input_gradients.empty() ? scores : input_gradients.back(), type));
  }
}

}  // namespace troupe
