#pragma once

#include <onnx/onnx_pb.h>

#include "runtime/onnx/model.h"

namespace troupe::onnx {

namespace proto = ::onnx;

/// The key in a model's metadata behind Model::scales_bytes.
inline constexpr const char* kScalesBytesKey = "troupe.divide_bytes_by";

inline void mark_as_scaling_bytes(proto::ModelProto& model) {
  for (const auto& entry : model.metadata_props()) {
    if (entry.key() == kScalesBytesKey) return;
  }
  auto& entry = *model.add_metadata_props();
  entry.set_key(kScalesBytesKey);
  entry.set_value("255");
}

/// Reads the file and its external data. Throws InputError.
proto::ModelProto read_proto(const std::filesystem::path& file);
/// The same, after the two rewrites below.
proto::ModelProto read_training_proto(const std::filesystem::path& file, bool is_format_1);
/// Exporters store equal tensors once, as all the zero biases of a new model. This gives each
/// parameter its own initializer again, and leaves shared ones shared.
void separate_copies(proto::ModelProto& model, bool is_format_1);
/// Writes each random mask of zeros and ones, as of stochastic depth, as a Dropout. In inference it
/// then gives its expected value.
void replace_random_masks(proto::GraphProto& graph);
/// Fills in the members of `model` that are for training.
void find_what_learns(const proto::ModelProto& file, Model& model);
/// Throws InputError past protobuf's limit of 2 GiB.
std::string bytes_of(const proto::ModelProto& model);

}  // namespace troupe::onnx
