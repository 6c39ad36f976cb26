#pragma once

#include "runtime/onnx/proto.h"

namespace troupe::onnx {

using NameSet = std::set<std::string>;

/// The name that an initializer had before `separate_copies` copied it.
inline std::string get_original_name(const std::string& name) {
  return name.substr(0, name.find('#'));
}

/// What PyTorch's newer exporter notes of a model. Empty for any other file.
struct Provenance {
  explicit Provenance(const proto::GraphProto& graph);

  /// nullopt if the notes do not mention the initializer.
  std::optional<bool> is_parameter(const std::string& initializer) const;
  /// Whether it holds a parameter whose name differs only in its digits from that of a lost one.
  bool has_merged_duplicate(const std::string& initializer) const;

  NameSet parameters;
  NameSet others;
  NameSet lost;  ///< Parameters that it merged or dropped.

 private:
  NameSet find_parameters_in(const std::string& initializer) const;

  NameSet lost_name_patterns_;
  std::map<std::string, NameSet> sources_;
};

}  // namespace troupe::onnx
