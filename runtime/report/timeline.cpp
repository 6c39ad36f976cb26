#include "runtime/report/timeline.h"

#include <nlohmann/json.hpp>

#include <utility>

namespace troupe {
namespace {

using Json = nlohmann::json;

double microseconds(Duration duration) { return to_seconds(duration) * 1e6; }

Json track_name(uint32_t track, const std::string& name) {
  return {
      {"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", track}, {"args", {{"name", name}}}};
}

void append(std::ostream& stream, const Json& event) {
  stream << ",\n" << event.dump(-1, ' ', false, Json::error_handler_t::replace);
}

constexpr uint32_t kCoordinatorTrack = 1;

}  // namespace

Timeline::Timeline(const std::filesystem::path& file) : stream_(file) {
  if (!stream_) throw InputError("cannot write {}", file.string());
  stream_ << "[" << track_name(kCoordinatorTrack, "coordinator");
}

Timeline::~Timeline() { stream_ << "]\n"; }

void Timeline::on_notice(const Notice& notice) {
  append(stream_, {{"ph", "i"},
                   {"name", notice.text},
                   {"pid", 1},
                   {"tid", kCoordinatorTrack},
                   {"ts", microseconds(notice.time)}});
}

void Timeline::on_work(const WorkReport& report) {
  const uint32_t track = kCoordinatorTrack + 1 + report.worker;
  if (named_workers_.insert(report.worker).second) {
    append(stream_, track_name(track, fmt::format("worker {}", report.worker)));
  }
  for (const Span& span : report.spans) {
    append(stream_, {{"ph", "X"},
                     {"name", kPhaseNames.at(std::to_underlying(span.phase))},
                     {"pid", 1},
                     {"tid", track},
                     {"ts", microseconds(span.start)},
                     {"dur", microseconds(span.length)}});
  }
  stream_.flush();
}

}  // namespace troupe
