#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "runtime/eval/metrics.h"

namespace troupe {

using Json = nlohmann::ordered_json;

/// These two end with a newline.
std::string to_text(const Json& json);
std::string to_line(const Json& json);

Json describe(const Metrics& metrics);
/// Seconds since 1970, which is how records give times.
double unix_time();

/// An empty object unless the text is one, of modest depth.
Json parse_object(const std::string& text);
/// The same for a file, which may be missing.
Json read_object(const std::filesystem::path& file);
/// Passes over what is not an object, such as the line that a killed run left unfinished.
void for_each_line(const std::filesystem::path& file, const std::function<void(const Json&)>& take);

/// Replaces a file that is about this moment. It is not synced, and a full disk is no error.
void post_file(const std::filesystem::path& file, const Json& json);

}  // namespace troupe
