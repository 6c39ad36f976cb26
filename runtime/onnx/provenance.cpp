#include "runtime/onnx/provenance.h"

#include <absl/strings/str_split.h>

#include <algorithm>

namespace troupe::onnx {
namespace {

/// From `metadata_props`, which our version of ONNX knows only by its field number.
std::string note_on(const google::protobuf::UnknownFieldSet& fields, int number,
                    std::string_view key) {
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    proto::StringStringEntryProto entry;
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED &&
        entry.ParseFromString(field.length_delimited()) && entry.key() == key)
      return entry.value();
  }
  return {};
}

NameSet quoted_in(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, '\'');
  NameSet names;
  for (size_t i = 1; i < parts.size(); i += 2) names.insert(parts[i]);
  return names;
}

std::string without_digits(std::string name) {
  std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return name;
}

}  // namespace

Provenance::Provenance(const proto::GraphProto& graph) {
  const std::string signature =
      note_on(graph.unknown_fields(), 16, "pkg.torch.export.ExportedProgram.graph_signature");
  const std::vector<std::string> lines = absl::StrSplit(signature, '\n');
  for (const std::string& line : lines)
    (line.contains(": PARAMETER ") ? parameters : others).merge(quoted_in(line));
  for (const proto::ValueInfoProto& value : graph.value_info()) {
    NameSet from =
        quoted_in(note_on(value.unknown_fields(), 4, "pkg.onnxscript.optimizer.folded_from"));
    if (!from.empty()) sources_[value.name()] = std::move(from);
  }
  lost = parameters;
  for (const proto::TensorProto& tensor : graph.initializer()) {
    for (const std::string& name : find_parameters_in(tensor.name())) lost.erase(name);
  }
  for (const std::string& name : lost) lost_name_patterns_.insert(without_digits(name));
}

NameSet Provenance::find_parameters_in(const std::string& initializer) const {
  NameSet names = sources_.contains(initializer) ? sources_.at(initializer) : NameSet();
  names.insert(initializer);
  std::erase_if(names, [&](const std::string& name) { return !parameters.contains(name); });
  return names;
}

std::optional<bool> Provenance::is_parameter(const std::string& initializer) const {
  const std::string name = get_original_name(initializer);
  if (!find_parameters_in(name).empty()) return true;
  if (others.contains(name) || (!parameters.empty() && sources_.contains(name))) return false;
  return {};
}

bool Provenance::has_merged_duplicate(const std::string& initializer) const {
  return std::ranges::any_of(find_parameters_in(initializer), [&](const std::string& name) {
    return lost_name_patterns_.contains(without_digits(name));
  });
}

}  // namespace troupe::onnx
