#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "runtime/job/sections.h"

namespace troupe {
namespace {

/// "a..b", "a..", "..b", or "a" for "a..".
void read_target(const Setting& target, Check& check) {
  const std::string text = target.text();
  const size_t dots = text.find("..");
  check.least = Check().least;
  check.most = Check().most;
  const auto read_bound = [&](std::string written, double& bound) {
    absl::StripAsciiWhitespace(&written);
    if (written.empty()) return;
    Document number{.kind = Document::Kind::scalar, .text = written};
    Setting(&number, "each bound of a target", target.origin()).read(bound, {-1e18});
  };
  if (text.empty() || text == ".." || text.contains("...")) {
    target.refuse("must be written as 0.9..1.0, 0.9.. or ..0.1");
  }
  read_bound(text.substr(0, dots), check.least);
  if (dots != std::string::npos) read_bound(text.substr(dots + 2), check.most);
  if (check.least > check.most) target.refuse("has its lower bound above its upper bound");
  check.is_bare_number = dots == std::string::npos;
  check.target = (check.is_bare_number ? "at least " : "in ") + text;
}

/// Changes only what `entry` has.
void read_check(const Setting& entry, Check& check) {
  entry.allow({"target", "aggregate", "aggregation", "precision", "round", "if-not-found",
               "only-pulls", "comment-on-pr"});
  if (entry.has("aggregate") && entry.has("aggregation"))
    entry["aggregation"].refuse("says the same as `aggregate`; keep one of them");
  for (const char* key : {"aggregate", "aggregation"})
    entry[key].read_choice(check.aggregate, {kAggregateNames.begin(), kAggregateNames.end()});
  if (entry.has("target")) read_target(entry["target"], check);
  constexpr int kUsualDecimals = 2;
  if (entry.has("round") && !check.decimals) check.decimals = kUsualDecimals;
  entry["precision"].read(check.decimals, 0, 15);
  entry["round"].read_choice(check.rounds_up, {"down", "up"});
  entry["if-not-found"].read_choice(check.passes_if_missing, {"failure", "success"});
}

/// GradientCI names the program that measured a metric.
std::string without_source(const std::string& name) {
  for (const std::string_view source : {"tensorflow:", "onnx:", "custom:"}) {
    if (name.starts_with(source)) return name.substr(source.size());
  }
  return name;
}

}  // namespace

std::vector<Check> read_checks(const Setting& checks) {
  Check defaults;
  read_check(checks["defaults"], defaults);
  std::vector<Check> result;
  for (const Setting& entry : checks.entries()) {
    if (entry.key() == "defaults") continue;
    Check& check = result.emplace_back(defaults);
    check.name = entry.key();
    check.metric = without_source(check.name);
    check.origin = entry.origin();
    read_check(entry, check);
    if (check.target.empty()) entry["target"].refuse("is missing");
  }
  return result;
}

std::vector<Check> read_checks_file(const std::filesystem::path& file) {
  Document document = load_document(file, "a file of checks is a map with the key `checks`");
  const Setting root(&document, "", document.origin);
  const bool is_job = root.has("checks") || root.has("model") || root.has("hit_rate");
  const std::vector<Check> checks = read_checks(is_job ? root["checks"] : root);
  if (checks.empty())
    throw InputError("{} has no checks; give --checks a file that has", file.string());
  return checks;
}

}  // namespace troupe
