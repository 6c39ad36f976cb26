#include "runtime/report/tensorboard/event_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <isa-l/crc.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/net/host_port.h"
#include "schema/events.pb.h"

namespace troupe {
namespace {

constexpr int kStart = 1;
constexpr size_t kHeadBytes = sizeof(uint64_t) + sizeof(uint32_t);

uint32_t masked_crc(std::string_view bytes) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return std::rotr(~crc32_iscsi(data, bytes.size(), ~0U), 15) + 0xa282ead8U;
}

template <class T>
std::string bytes_of(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <class T>
T number_in(std::string_view bytes) {
  T number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

events::Event event_at(int64_t step, double wall_time) {
  events::Event event;
  event.set_wall_time(wall_time);
  event.set_step(step);
  return event;
}

void append(const File& file, const events::Event& event) {
  const std::string payload = event.SerializeAsString();
  const std::string length = bytes_of<uint64_t>(payload.size());
  const std::string record =
      length + bytes_of(masked_crc(length)) + payload + bytes_of(masked_crc(payload));
  file.write(std::as_bytes(std::span(record)));
}

/// Readers take files in the order of their names, and two may be made within a second.
std::filesystem::path new_file_in(const std::filesystem::path& folder, double wall_time) {
  create_directories(folder);
  const auto micros = static_cast<int64_t>(wall_time * 1e6);
  return folder / fmt::format("events.out.tfevents.{}.{}.{:06}.{}", micros / 1'000'000,
                              own_host_name(), micros % 1'000'000, getpid());
}

/// 0.9 as a float lies just below 0.9, and must still meet a target of 0.9.
double as_written(float number) { return std::strtod(fmt::to_string(number).c_str(), nullptr); }

std::optional<double> scalar_of(const events::Value& value) {
  constexpr int kFloat = 1;
  constexpr int kDouble = 2;
  if (value.has_simple_value()) return as_written(value.simple_value());
  const events::Tensor& tensor = value.tensor();
  const std::string& content = tensor.content();
  if (tensor.shape().dim_size() > 0) return {};
  if (tensor.float_val_size() == 1) return as_written(tensor.float_val(0));
  if (tensor.double_val_size() == 1) return tensor.double_val(0);
  if (tensor.dtype() == kFloat && content.size() == sizeof(float))
    return as_written(number_in<float>(content));
  if (tensor.dtype() == kDouble && content.size() == sizeof(double))
    return number_in<double>(content);
  return {};
}

}  // namespace

EventWriter::EventWriter(const std::filesystem::path& folder, double wall_time)
    : file_(new_file_in(folder, wall_time), O_WRONLY | O_CREAT | O_EXCL) {
  events::Event event = event_at(0, wall_time);
  event.set_file_version("brain.Event:2");
  append(file_, event);
}

void EventWriter::add(int64_t step, double wall_time, const Metrics& scalars) const {
  events::Event event = event_at(step, wall_time);
  for (const auto& [tag, number] : scalars) {
    events::Value& value = *event.mutable_summary()->add_value();
    value.set_tag(tag);
    value.set_simple_value(static_cast<float>(number));
  }
  append(file_, event);
}

void EventWriter::start_at(int64_t step, double wall_time) const {
  events::Event event = event_at(step, wall_time);
  event.mutable_session_log()->set_status(kStart);
  append(file_, event);
}

void read_events(const std::filesystem::path& file, const EventListener& listener) try {
  const Buffer whole = File(file, O_RDONLY).map(File::Access::read);
  std::string_view rest(whole.as<char>().data(), whole.size());
  const auto require = [&](bool is_sound) {
    if (!is_sound)
      throw InputError("{} is damaged at byte {}", file.string(), whole.size() - rest.size());
  };
  for (events::Event event; rest.size() >= kHeadBytes + sizeof(uint32_t);) {
    const auto length = number_in<uint64_t>(rest);
    require(number_in<uint32_t>(rest.substr(sizeof length)) ==
                masked_crc(rest.substr(0, sizeof length)) &&
            length <= INT_MAX);
    if (length > rest.size() - kHeadBytes - sizeof(uint32_t)) return;
    const std::string_view payload = rest.substr(kHeadBytes, length);
    require(number_in<uint32_t>(rest.substr(kHeadBytes + length)) == masked_crc(payload) &&
            event.ParseFromArray(payload.data(), payload.size()));
    if (event.session_log().status() == kStart) listener.on_start(event.step());
    for (const events::Value& value : event.summary().value()) {
      if (const auto number = scalar_of(value))
        listener.on_scalar(value.tag(), event.step(), *number);
    }
    rest.remove_prefix(kHeadBytes + length + sizeof(uint32_t));
  }
} catch (const std::system_error& error) {
  throw InputError("{}", error.what());
}

}  // namespace troupe
