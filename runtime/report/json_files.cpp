#include "runtime/report/json_files.h"

#include <chrono>
#include <cmath>
#include <fstream>
#include <sstream>

#include "runtime/core/file.h"

namespace troupe {

std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json describe(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, value] : metrics)
    json[name] = is_count(name) ? Json(std::llround(value)) : Json(value);
  return json;
}

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Json parse_object(const std::string& text) {
  // Copying a value takes stack in proportion to its depth.
  constexpr int kMaxDepth = 16;
  Json json = Json::parse(
      text, [](int depth, Json::parse_event_t, const Json&) { return depth <= kMaxDepth; }, false);
  return json.is_object() ? std::move(json) : Json::object();
}

Json read_object(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return parse_object(text.str());
}

void for_each_line(const std::filesystem::path& file,
                   const std::function<void(const Json&)>& take) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (const Json object = parse_object(line); !object.empty()) take(object);
  }
}

void post_file(const std::filesystem::path& file, const Json& json) {
  const std::filesystem::path draft = make_draft_path(file);
  std::error_code ignored;
  if (std::ofstream(draft) << to_text(json) << std::flush) rename(draft, file, ignored);
  remove(draft, ignored);
}

}  // namespace troupe
