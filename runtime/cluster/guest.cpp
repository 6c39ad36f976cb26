#include "runtime/cluster/guest.h"

#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "runtime/core/checksum.h"
#include "runtime/core/fresh_id.h"

namespace troupe {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

constexpr Duration kAnswerWait = 500ms;

/// Containers on one machine have the same boot id.
std::string name_of_cores() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return fmt::format("{} {:x}", boot, checksum(std::as_bytes(std::span(&cores, 1))));
}

}  // namespace

json read_answer(const std::string& text, const HostPort& coordinator) {
  json answer = json::parse(text, nullptr, false);
  if (!answer.contains("protocol")) throw InputError("{} is not a coordinator", coordinator.text());
  if (answer["protocol"] != kProtocol) {
    throw InputError(
        "the coordinator speaks protocol {}, and this program {}; run one version of Troupe on all "
        "hosts",
        answer["protocol"].dump(), kProtocol);
  }
  return answer;
}

void require_agreement(const Identity& coordinators, const Identity& own) {
  const auto text_in = [](const Identity& terms, const std::string& name) {
    return terms.contains(name) ? "`" + terms.at(name) + "`" : "not set";
  };
  for (const Identity* terms : {&coordinators, &own}) {
    for (const auto& [name, value] : *terms) {
      if (text_in(coordinators, name) == text_in(own, name)) continue;
      throw InputError("the coordinator runs another job: its {} is {}, and this node's is {}",
                       name, text_in(coordinators, name), text_in(own, name));
    }
  }
}

Guest::Guest(const TcpTransport& transport, const Job& job, NodeName name,
             FindCoordinator find_coordinator)
    : transport_(transport),
      job_(job),
      name_(name),
      find_coordinator_(std::move(find_coordinator)),
      life_(fresh_id()),
      thread_([this](const std::stop_token& stop) { visit(stop); }) {}

Guest::View Guest::view() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

void Guest::complain(const std::string& complaint) {
  const std::lock_guard lock(mutex_);
  complaint_ = complaint;
}

std::string Guest::question(const Probe& probe, bool is_leaving) {
  static const std::string cores = name_of_cores();
  const std::lock_guard lock(mutex_);
  json call{{"protocol", kProtocol},
            {"terms", hash_of_terms(job_)},
            {"life", life_},
            {"is_shard", name_.role == Role::shard},
            {"index", name_.index >= 0 ? name_.index : view_.index.value_or(-1)},
            {"host", own_host_name()},
            {"cores", cores},
            {"needs_opening", !view_.opening},
            {"gpu_index", view_.gpu_index},
            {"is_leaving", is_leaving}};
  for (const DeviceChoice device : job_.train.devices)
    call["uses_gpu"].push_back(device != DeviceChoice::cpu);
  if (are_facts_wanted_) call["facts"] = probe.facts();
  if (const Time now = SteadyClock().now(); now - probed_at_ >= 1s) {
    probed_at_ = now;
    call["usage"] = probe.usage_of(getpid()).value_or("");
  }
  if (!complaint_.empty()) call["complaint"] = complaint_;
  return call.dump(-1, ' ', false, json::error_handler_t::replace);
}

void Guest::hear(const std::string& text) {
  const std::lock_guard lock(mutex_);
  const json answer = read_answer(text, view_.coordinator);
  if (answer.contains("terms")) require_agreement(answer["terms"], job_.terms);
  view_.state = answer.at("state");
  view_.last_words = answer.at("last_words");
  view_.exit_status = answer.at("exit_status");
  view_.heard_at = SteadyClock().now();
  are_facts_wanted_ = answer.value("wants_facts", false);
  if (answer.contains("index"))
    view_.index = answer["index"] >= 0 ? std::optional(answer["index"].get<int>()) : std::nullopt;
  if (!answer.contains("opening")) return;
  const json& opening = answer["opening"];
  view_.opening = {opening.at("identity").get<Identity>(),
                   opening.at("out"),
                   opening.at("token"),
                   opening.at("has_inherited_catalogue"),
                   opening.at("run_format"),
                   opening.at("fallback_directory")};
  view_.gpu_index = opening.at("gpu_index");
  view_.neighbours = opening.at("neighbours");
}

void Guest::visit(const std::stop_token& stop) try {
  const Probe probe(job_.folder);
  std::unique_ptr<Caller> caller;
  while (!stop.stop_requested()) {
    const View known = view();
    const std::optional<HostPort> place =
        SteadyClock().now() - known.heard_at > 4 * kAnswerWait ? find_coordinator_() : std::nullopt;
    if (place && (!caller || place->text() != known.coordinator.text())) {
      caller = transport_.call(*place);
      const std::lock_guard lock(mutex_);
      view_.coordinator = *place;
    }
    if (const auto answer =
            caller ? caller->ask(question(probe, false), kAnswerWait) : std::nullopt)
      hear(*answer);
    std::unique_lock lock(mutex_);
    never_.wait_for(lock, stop, view_.opening || !caller ? 500ms : 100ms, [] { return false; });
  }
  if (caller && SteadyClock().now() - view().heard_at < 4 * kAnswerWait)
    caller->ask(question(probe, true), kAnswerWait);
} catch (const std::exception& error) {
  const std::lock_guard lock(mutex_);
  view_.refusal = Failure::from(error);
}

}  // namespace troupe
