#include <fmt/format.h>

#include "apps/commands.h"
#include "runtime/job/job.h"

namespace troupe {

int hit_rate_command(const HitRateOptions& options) {
  const auto section_of = [](const char* name, const std::map<std::string, std::string>& settings) {
    Document section{.kind = Document::Kind::map, .key = name, .origin = "troupe hit-rate"};
    for (const auto& [key, text] : settings) {
      if (text.empty()) continue;
      Document& setting = section.children.emplace_back(Document::Kind::scalar, key, text);
      setting.origin = "--" + key;
      std::ranges::replace(setting.origin, '_', '-');
    }
    return section;
  };
  Document job{.kind = Document::Kind::map, .origin = "troupe hit-rate"};
  job.children = {Document{Document::Kind::scalar, "name", "hit-rate"},
                  section_of("cluster", options.cluster), section_of("hit_rate", options.settings)};
  std::vector<std::string> overrides{
      fmt::format("hit_rate.top_k=[{}]", fmt::join(options.top_ks, ","))};
  overrides.append_range(options.run.overrides);
  return run_here(read_job(std::move(job), overrides), options.run);
}

}  // namespace troupe
