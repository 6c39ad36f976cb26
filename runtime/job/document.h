#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace troupe {

/// A YAML value that knows where it was written.
struct Document {
  enum class Kind : uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;  ///< In the map that holds it.
  std::string text;
  std::vector<Document> children;
  std::string origin;            ///< "job.yaml:12", or "--set train.epochs".
  std::filesystem::path folder;  ///< What a relative path here starts from.

  Document* child(std::string_view name);
  void remove(std::string_view name);
  bool is_override() const { return origin.starts_with("--set"); }
};

/// Throws InputError, with the line, for a file that is not one YAML map with distinct keys.
/// `form` says what it should have been.
Document load_document(
    const std::filesystem::path& file,
    std::string_view form = "a job file is a map with the keys `data`, `model` and `train`");

/// The same for a job's text, which errors call `source`.
Document parse_document(const std::string& text, const std::string& source);

/// Applies "key.path=YAML". A number in the path picks from a list, counted from 0.
void override_setting(Document& root, const std::string& assignment);

/// Adds each single value below `document`, under a path such as `path`.layers.0.dense.
void flatten(const Document& document, const std::string& path,
             std::map<std::string, std::string>& values);

std::string to_yaml(const Document& document);

}  // namespace troupe
