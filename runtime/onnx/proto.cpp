// Reading and rewriting ONNX files as protobuf messages.

#include "runtime/onnx/proto.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>

#include <climits>
#include <set>

#include "runtime/core/convert.h"
#include "runtime/core/error.h"
#include "runtime/core/file.h"

namespace troupe::onnx {
namespace {

namespace fs = std::filesystem;

/// A model may come from anywhere, and must not make us read, and then export, the user's files.
void take_in_external_data(proto::TensorProto& tensor, const fs::path& folder) {
  if (tensor.data_location() != proto::TensorProto::EXTERNAL) return;
  std::map<std::string, std::string> entries;
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const std::string& location = entries["location"];
  const fs::path file = weakly_canonical(folder / location);
  if (fs::path(location).is_absolute() || !file.native().starts_with((folder / "").native()))
    throw InputError("the data of `{}` is at {:?}, outside the model's folder", tensor.name(),
                     location);
  if (!is_regular_file(file))
    throw InputError("the data of `{}` should be in {}, which is not a file", tensor.name(),
                     file.string());
  const File data(file, O_RDONLY);
  const auto count = [&](const char* key, uint64_t usual, uint64_t most) {
    uint64_t number = usual;
    if ((entries.contains(key) && !absl::SimpleAtoi(entries[key], &number)) || number > most)
      throw InputError("{} is cut off, or the {} of `{}` in it is wrong", file.string(), key,
                       tensor.name());
    return number;
  };
  const uint64_t offset = count("offset", 0, data.size());
  tensor.mutable_raw_data()->resize(count("length", data.size() - offset, data.size() - offset));
  data.read(offset, std::as_writable_bytes(std::span(*tensor.mutable_raw_data())));
  tensor.clear_external_data();
  tensor.clear_data_location();
}

void take_in_external_data(proto::GraphProto& graph, const fs::path& folder) {
  for (proto::TensorProto& tensor : *graph.mutable_initializer())
    take_in_external_data(tensor, folder);
  for (proto::NodeProto& node : *graph.mutable_node()) {
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) take_in_external_data(*attribute.mutable_t(), folder);
      if (attribute.has_g()) take_in_external_data(*attribute.mutable_g(), folder);
    }
  }
}

template <class T>
std::string raw_as(std::span<const float> numbers) {
  const std::vector<T> stored = convert_elements<T>(numbers);
  return {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(T)};
}

void set_values(proto::TensorProto& tensor, std::span<const float> numbers) {
  tensor.clear_float_data();
  tensor.clear_double_data();
  tensor.clear_int32_data();
  switch (element_of(tensor.data_type())) {
    case Element::f16: return tensor.set_raw_data(raw_as<_Float16>(numbers));
    case Element::bf16: return tensor.set_raw_data(raw_as<BFloat16>(numbers));
    case Element::f64: return tensor.set_raw_data(raw_as<double>(numbers));
    default: return tensor.set_raw_data(raw_as<float>(numbers));
  }
}

void set_up_for_inference(proto::GraphProto& graph) {
  std::set<std::string> gone;
  for (proto::NodeProto& node : *graph.mutable_node()) {
    if (node.op_type() == "Dropout" && node.input_size() > 2) node.mutable_input()->RemoveLast();
    if (node.op_type() != "BatchNormalization") continue;
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.name() == "training_mode") attribute.set_i(0);
    }
    for (; node.output_size() > 1; node.mutable_output()->RemoveLast())
      gone.insert(*node.output().rbegin());
  }
  auto& outputs = *graph.mutable_output();
  outputs.erase(std::remove_if(outputs.begin(), outputs.end(),
                               [&](const auto& output) { return gone.contains(output.name()); }),
                outputs.end());
}

}  // namespace

proto::ModelProto read_proto(const fs::path& file) try {
  if (std::error_code missing; exists(file, missing) && !is_regular_file(file))
    throw InputError("it is not a file");
  const Buffer bytes = File(file, O_RDONLY).map(File::Access::read);
  proto::ModelProto model;
  if (bytes.size() > INT_MAX || !model.ParseFromArray(bytes.data(), bytes.size()) ||
      !model.has_graph())
    throw InputError("it is cut off, or is not an ONNX file");
  take_in_external_data(*model.mutable_graph(), canonical(absolute(file).parent_path()));
  return model;
} catch (const std::system_error& error) {
  throw InputError("{}", error.what());
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

std::string bytes_of(const proto::ModelProto& model) {
  if (model.ByteSizeLong() > INT_MAX) throw InputError("the model is past the limit of 2 GiB");
  return model.SerializeAsString();
}

proto::ModelProto read_training_proto(const fs::path& file, bool is_format_1) {
  proto::ModelProto model = read_proto(file);
  separate_copies(model, is_format_1);
  replace_random_masks(*model.mutable_graph());
  return model;
}

std::string training_copy(const fs::path& file, bool is_format_1) {
  return bytes_of(read_training_proto(file, is_format_1));
}

std::string trained_copy(const fs::path& file, bool is_format_1,
                         const std::map<std::string, Buffer>& values, bool scales_bytes) {
  proto::ModelProto model = read_training_proto(file, is_format_1);
  for (proto::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (values.contains(tensor.name()))
      set_values(tensor, values.at(tensor.name()).as<const float>());
  }
  set_up_for_inference(*model.mutable_graph());
  if (scales_bytes) mark_as_scaling_bytes(model);
  return bytes_of(model);
}

}  // namespace troupe::onnx
