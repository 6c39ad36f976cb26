// Which initializers are a model's parameters. ONNX does not say, but PyTorch's newer exporter
// does.

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "runtime/core/random.h"
#include "runtime/onnx/provenance.h"

namespace troupe::onnx {
namespace {

enum class Role : uint8_t { parameter, constant, undetermined };

/// A use is an operator and the index among its inputs, as "Div 1", or one of these.
constexpr const char* kBiasUse = "bias";
constexpr const char* kBiasedProductUse = "weights of a product that has a bias";

const NameSet kLayerUses{kBiasUse,
                         "Conv 1",
                         "Conv 2",
                         "ConvTranspose 1",
                         "ConvTranspose 2",
                         "Gemm 1",
                         "Gemm 2",
                         "MatMul 1",
                         "Gather 0",
                         "Transpose 0",
                         "PRelu 1",
                         "BatchNormalization 1",
                         "BatchNormalization 2",
                         "LayerNormalization 1",
                         "LayerNormalization 2",
                         "GroupNormalization 1",
                         "GroupNormalization 2",
                         "InstanceNormalization 1",
                         "InstanceNormalization 2",
                         "RMSNormalization 1"};
const NameSet kUsesWithoutGradient{"BatchNormalization 3",
                                   "BatchNormalization 4",
                                   "Resize 1",
                                   "Resize 2",
                                   "Upsample 1",
                                   "Dropout 1",
                                   "Clip 1",
                                   "Clip 2",
                                   "Pad 2",
                                   "Range 0",
                                   "Range 1",
                                   "Range 2",
                                   "OneHot 1",
                                   "OneHot 2",
                                   "Shape 0",
                                   "Size 0",
                                   "CastLike 1",
                                   "Equal 0",
                                   "Equal 1",
                                   "Less 0",
                                   "Less 1",
                                   "Greater 0",
                                   "Greater 1"};
/// What the layers of torch.nn call their parameters.
const NameSet kTorchParameterNames{
    "weight",        "bias",   "in_proj_weight", "in_proj_bias", "q_proj_weight", "k_proj_weight",
    "v_proj_weight", "bias_k", "bias_v",         "weight_g",     "weight_v"};

bool has_any_of(const NameSet& uses, const NameSet& some) {
  return std::ranges::any_of(uses, [&](const std::string& use) { return some.contains(use); });
}

size_t count_long_axes(const Literal& literal) {
  return std::ranges::count_if(literal.shape, [](int64_t extent) { return extent > 1; });
}

std::map<std::string, NameSet> list_uses(const Body& body) {
  std::map<std::string, NameSet> uses;
  std::map<std::string, std::string> products;  // The weights of each.
  for (const auto& [type, inputs, outputs, attributes] : body.operations) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      uses[inputs[i]].insert(fmt::format("{} {}", type, i));
      const auto literal = body.initializers.find(inputs[i]);
      if (type == "Add" && inputs.size() == 2 && products.contains(inputs[1 - i]) &&
          literal != body.initializers.end() && !literal->second.shape.empty() &&
          count_long_axes(literal->second) <= 1) {
        uses[inputs[i]].insert(kBiasUse);
        uses[products[inputs[1 - i]]].insert(kBiasedProductUse);
      }
    }
    if ((type == "MatMul" || type == "Gemm" || type.starts_with("Conv")) && inputs.size() > 1 &&
        !outputs.empty())
      products[outputs[0]] = inputs[1];
  }
  return uses;
}

/// Zeros and one other number, over at least two axes.
bool looks_like_mask(const Literal& literal) {
  const std::span numbers = literal.floats.as<const float>();
  const auto other = std::ranges::find_if(numbers, [](float number) { return number != 0; });
  return count_long_axes(literal) > 1 && other != numbers.end() &&
         std::ranges::contains(numbers, 0.0F) && std::ranges::all_of(numbers, [&](float number) {
           return number == 0 || number == *other;
         });
}

/// PyTorch's older exporter writes a module's parameters and buffers alike, under their own names.
/// What it has folded is named after its use.
Role classify_torchscript_tensor(const std::string& name, const Literal& literal,
                                 const NameSet& uses) {
  const std::string attribute = name.substr(name.rfind('.') + 1);
  if (attribute == "bias" && looks_like_mask(literal)) return Role::undetermined;
  if (kTorchParameterNames.contains(attribute) ||
      (name.starts_with("onnx::MatMul")
           ? uses.contains(kBiasedProductUse)
           : name.starts_with("onnx::") && has_any_of(uses, kLayerUses)))
    return Role::parameter;
  return is_moderate(literal) || has_any_of(uses, kLayerUses) ? Role::undetermined : Role::constant;
}

/// Other programs also write the literals of formulas as initializers.
Role classify_other_tensor(const std::string& name, const Literal& literal, const NameSet& uses) {
  const auto has_word = [lower = absl::AsciiStrToLower(name)](auto... words) {
    return (lower.contains(words) || ...);
  };
  if (has_any_of(uses, kLayerUses)) return Role::parameter;
  if (!is_moderate(literal)) return Role::constant;
  if (looks_like_mask(literal)) return Role::undetermined;
  if (has_word("weight", "bias")) return Role::parameter;
  if (element_count(literal.shape) == 1)
    return has_word("readvariableop") ? Role::undetermined : Role::constant;
  return has_word("kernel", "gamma", "beta", "batchnorm", "batch_norm", "layer_norm")
             ? Role::parameter
             : Role::undetermined;
}

Role classify_tensor(const std::string& name, const Literal& literal, const NameSet& uses,
                     const std::string& producer, const Provenance& provenance) {
  if (std::ranges::includes(kUsesWithoutGradient, uses)) return Role::constant;
  if (producer == "troupe") return Role::parameter;
  if (!provenance.parameters.empty()) {
    const bool may_be_merged = !provenance.lost.empty() && has_any_of(uses, kLayerUses);
    return provenance.is_parameter(name).value_or(may_be_merged) ? Role::parameter : Role::constant;
  }
  return (producer == "pytorch" ? classify_torchscript_tensor : classify_other_tensor)(
      get_original_name(name), literal, uses);
}

/// The parameters in a checkpoint of format 1 follow from this rule.
bool learns_in_format_1(const std::string& name, const Literal& literal, const NameSet& uses) {
  if (name.contains("weight") || name.contains("bias") || name.contains("Bias"))
    return !(name.ends_with("bias") && looks_like_mask(literal));
  if (has_any_of(uses, {"Conv 1", "Gemm 1", "MatMul 1", "Gather 0", "Transpose 0", "PRelu 1"}))
    return true;
  return element_count(literal.shape) > 1 && !looks_like_mask(literal) &&
         !has_any_of(uses, {"Sub 1", "Div 1"});
}

/// Folded tensors with the elements of another initializer, in any order. They may have been one
/// shared parameter.
NameSet find_untied_copies(const Body& body) {
  std::map<uint64_t, NameSet> names_by_hash;
  for (const auto& [name, literal] : body.initializers) {
    const std::span bits = literal.floats.as<const uint32_t>();
    if (std::ranges::adjacent_find(bits, std::not_equal_to()) == bits.end()) continue;
    uint64_t hash = 0;
    for (const uint32_t element : bits) hash += mix(element);
    names_by_hash[hash].insert(name);
  }
  NameSet copies;
  for (const auto& [hash, names] : names_by_hash) {
    for (const std::string& name : names) {
      if (names.size() > 1 && name.starts_with("onnx::MatMul")) copies.insert(name);
    }
  }
  return copies;
}

bool is_for_training(const Operation& operation) {
  return operation.type == "Dropout" ||
         (operation.type == "BatchNormalization" && operation.outputs.size() > 1);
}

}  // namespace

void find_what_learns(const proto::ModelProto& file, Model& model) {
  std::map<std::string, NameSet> uses = list_uses(model.body);
  const Provenance provenance(file.graph());
  for (const auto& [name, literal] : model.body.initializers) {
    if (literal.floats.empty()) continue;
    if (model.is_format_1) {
      if (is_moderate(literal) &&
          provenance.is_parameter(name).value_or(learns_in_format_1(name, literal, uses[name])))
        model.learning.insert(name);
      continue;
    }
    const Role role = classify_tensor(name, literal, uses[name], file.producer_name(), provenance);
    if (role == Role::parameter) model.learning.insert(name);
    if (role == Role::undetermined) model.undetermined.insert(name);
    // That is the name of a convolution into which batch norm was merged.
    if (name.starts_with("onnx::Conv_")) model.lost_parameters.insert(name);
  }
  if (model.is_format_1) return;
  model.lost_parameters.insert_range(provenance.lost);
  model.lost_parameters.merge(find_untied_copies(model.body));
  model.may_lack_dropout = file.producer_name() != "troupe" &&
                           std::ranges::none_of(model.body.operations, is_for_training);
}

}  // namespace troupe::onnx
