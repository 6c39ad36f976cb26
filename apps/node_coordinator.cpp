#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "actors/hosts/live_host.h"
#include "apps/node_site.h"
#include "runtime/cluster/reception.h"
#include "runtime/core/fresh_id.h"
#include "runtime/net/shared_endpoint.h"

namespace troupe {
namespace {

/// How long a coordinator that is done waits for nodes that have not yet heard so.
constexpr Duration kLongestFarewell = std::chrono::seconds(3);

/// A machine often knows its own name as a loopback address, which no other could reach.
HostPort usual_bind(const std::optional<HostPort>& coordinator) {
  if (!coordinator) return {"*"};
  const bool is_exact = is_ip_address(coordinator->host) || is_loopback(coordinator->host);
  return {is_exact ? coordinator->host : "*", coordinator->port};
}

/// S3 has no locks, and those of a network file system may be local to a host.
void require_no_rival(const NodeSite& site, const HostPort& own) {
  const std::string& out = site.options.run.out;
  const auto note = out.empty() ? std::nullopt : read_note(*site.checkpoints_in(out), kAddressNote);
  if (!note || *note == own.text()) return;
  std::string answer;
  try {
    answer = site.transport.call(HostPort::parse(*note, kAddressNote))
                 ->ask(nlohmann::json{{"protocol", kProtocol}}.dump(), std::chrono::seconds(1))
                 .value_or("");
  } catch (const InputError&) {
    return;  // The address now belongs to a job with another key.
  }
  nlohmann::json status = nlohmann::json::parse(answer, nullptr, false);
  if (status.is_object() && status["state"] == "running" && status["name"] == site.job.name)
    throw InputError("{} is in use by the job whose coordinator is at {}", out, *note);
}

}  // namespace

int run_coordinator(const NodeSite& site) {
  const Job& job = site.job;
  const SteadyClock clock;
  Console console;
  Reception reception(job, clock);
  HostPort bind = site.bind.value_or(usual_bind(site.coordinator));
  if (bind.port == 0 && site.coordinator) bind.port = site.coordinator->port;
  auto [endpoint, advertised] = site.transport.open(
      {bind,
       site.advertised.value_or(site.coordinator.value_or(HostPort{own_host_name()})),
       {},
       hash_of_terms(job),
       job.cluster.queue_bytes},
      [&](const std::string& question) { return reception.answer(question); });
  SharedEndpoint shared(std::move(endpoint));
  console.info("the coordinator is at " + advertised.text());

  require_no_rival(site, advertised);

  std::shared_ptr<Store> checkpoints;
  const auto coordinate = [&, address = advertised.text()](Venue venue, Reception::Opening opening,
                                                           std::weak_ptr<Monitor> monitor) {
    checkpoints = venue.store;
    opening.token = fmt::format("{:x}", fresh_id());
    checkpoints->remove(kEndNote);
    checkpoints->publish(kTokenNote, Buffer::holding(opening.token));
    checkpoints->publish(kAddressNote, Buffer::holding(address));
    reception.open(std::move(opening), std::move(monitor));
    venue.observers.push_back(&reception);
    std::string last_awaited;
    return run_as_node(venue, {Role::coordinator}, shared.lend(), [&](NodeHandle& node) {
      if (const auto complaint = reception.complaint()) node.fail(*complaint);
      if (site.interruption->signal != 0) reception.begin_stopping();
      const std::string awaited = reception.awaited();
      if (std::exchange(last_awaited, awaited) != awaited && !awaited.empty())
        console.info("waiting for " + awaited);
      return true;
    });
  };
  const auto bid_farewell = [&](int status, const std::string& words) {
    reception.close(status, words);
    for (const Time end = clock.now() + kLongestFarewell;
         !reception.has_told_all() && clock.now() < end;)
      std::this_thread::sleep_for(kTick);
  };

  RunOptions options = site.options.run;
  options.resume = !options.out.empty();
  int status = 0;
  try {
    status = run_job(job, options, {console, site.interruption, coordinate});
  } catch (const std::exception& error) {
    bid_farewell(Failure::from(error).is_bad_input ? 2 : 3,
                 std::string("the coordinator failed: ") + error.what());
    throw;
  }
  if (status <= 1 && checkpoints)
    checkpoints->publish(kEndNote, Buffer::holding(std::to_string(hash_of_terms(job))));
  // A scheduler starts again only those nodes that did not exit 0.
  bid_farewell(status <= 1 ? 0 : status,
               status <= 1 ? "the job has finished"
                           : fmt::format("the coordinator has ended with status {}", status));
  return status;
}

}  // namespace troupe
