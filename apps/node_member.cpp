#include <cmath>

#include "actors/hosts/live_host.h"
#include "apps/node_site.h"
#include "runtime/cluster/fallback_store.h"
#include "runtime/cluster/guest.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/core/fresh_id.h"
#include "runtime/report/run_folder.h"
#include "runtime/training/assemble.h"
#include "runtime/training/device_pool.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;

/// A scheduler signals all nodes at about the same time, and the coordinator needs us to save.
constexpr Duration kSignalGrace = 2s;
/// A coordinator that answers knows better than a note that it may be about to remove.
constexpr Duration kNoteDelay = 1s;
/// A network file system may take a while to show a new file.
constexpr Duration kLongestSharingDelay = 5s;

/// One life of a shard or worker, from its first call to its end.
class Visit {
 public:
  Visit(const NodeSite& site, NodeName name)
      : site_(site),
        job_(site.job),
        name_(name),
        own_checkpoints_(site.options.run.out.empty() ? nullptr
                                                      : site.checkpoints_in(site.options.run.out)),
        guest_(site.transport, site.job, name, [this] { return find_coordinator(); }) {}

  /// The exit status, or nothing if another node has taken this one's index.
  std::optional<int> run() {
    if (!wait_for_seat()) return status_;
    name_.index = view_.index.value();
    const std::string out = own_checkpoints_ ? site_.options.run.out : view_.opening->out;
    Venue venue{load(out), site_.checkpoints_in(out), {}, site_.interruption};
    if (name_.role == Role::shard) require_shared(*venue.store, out);
    if (const std::string directory = view_.opening->fallback_directory; !directory.empty())
      venue.store = add_local_fallback(venue.store, directory, console_.warner());
    auto [endpoint, advertised] = site_.transport.open(addresses());
    console_.info(fmt::format("{} is at {}", name_.text(), advertised.text()));
    const JobResult result = run_as_node(venue, name_, std::move(endpoint), [&](NodeHandle&) {
      return !should_leave() && view_.index == name_.index;
    });
    if (view_.refusal) throw InputError("{}", view_.refusal->message);
    if (status_) return status_;
    if (view_.index != name_.index) return {};
    if (result.failure) throw RunError("{}", result.failure->message);
    // The coordinator has yet to say how the job ended.
    while (!should_leave() && SteadyClock().now() - view_.heard_at < kSignalGrace)
      std::this_thread::sleep_for(kTick);
    if (!status_) leave("the coordinator has ended the job");
    return status_;
  }

 private:
  /// Runs on the guest's thread, since S3 may keep it waiting.
  std::optional<HostPort> find_coordinator() {
    has_ended_ = own_checkpoints_ && SteadyClock().now() - started_ > kNoteDelay &&
                 read_note(*own_checkpoints_, kEndNote) == std::to_string(hash_of_terms(job_));
    std::optional<HostPort> place = site_.coordinator;
    if (const auto note = place ? std::nullopt : read_note(*own_checkpoints_, kAddressNote))
      place = HostPort::parse(*note, kAddressNote);
    return place && resolve(place->host) ? place : std::nullopt;
  }

  void leave(const std::string& reason) {
    console_.info(reason);
    status_ =
        site_.interruption->signal == 0 ? view_.exit_status : 128 + site_.interruption->signal;
  }

  bool should_leave() {
    if (status_) return true;
    view_ = guest_.view();
    const Time now = SteadyClock().now();
    const bool is_in_touch = now - view_.heard_at < kSignalGrace;
    if (site_.interruption->signal == 0) unsignalled_at_ = now;
    if (view_.state == "ended") {
      leave(view_.last_words);
    } else if (now - unsignalled_at_ > (view_.opening ? kSignalGrace : 0s) &&
               !(view_.state == "stopping" && is_in_touch)) {
      leave("interrupted");
    } else if (has_ended_ && !is_in_touch) {
      leave("the job has already finished");
    }
    return status_ || view_.refusal;
  }

  bool wait_for_seat() {
    const Time deadline = SteadyClock().now() + from_seconds(job_.cluster.timeout_seconds);
    for (bool has_said = false; !should_leave(); std::this_thread::sleep_for(kTick / 5)) {
      if (view_.opening && view_.index) return true;
      const Time now = SteadyClock().now();
      if (now - started_ > 5s && !std::exchange(has_said, true))
        console_.info("waiting: " + hold_up());
      // A coordinator may read its data for long, and a spare shard may wait for good.
      if (now > deadline && now - view_.heard_at > from_seconds(job_.cluster.timeout_seconds))
        throw RunError("{}, after {} s (cluster.timeout_seconds)", hold_up(),
                       job_.cluster.timeout_seconds);
    }
    if (view_.refusal) throw InputError("{}", view_.refusal->message);
    return false;
  }

  std::string hold_up() const {
    if (view_.state == "starting") return "the coordinator is reading the data";
    if (!view_.state.empty()) return "other shards hold all indices; this one stands by";
    if (!site_.coordinator) return "no coordinator in " + site_.options.run.out + " answers";
    return fmt::format(
        fmt::runtime(view_.coordinator.host.empty() ? "the host of {} is not known"
                                                    : "no coordinator answers at {}"),
        site_.coordinator->text());
  }

  std::shared_ptr<const Workload> load(const std::string& out) {
    Job job = job_;
    job.set_run_format(view_.opening->run_format);
    job.train.warm_start.clear();
    if (name_.role == Role::shard) job.train.devices = {DeviceChoice::cpu};
    ReadingWatch watch(console_, *site_.interruption);
    Hosting hosting{.shares_memory = false,
                    .clock = std::make_shared<SteadyClock>(),
                    .observer = &watch,
                    .neighbours = view_.neighbours};
    if (view_.gpu_index >= 0) hosting.gpu_index = view_.gpu_index;
    if (view_.opening->has_inherited_catalogue)
      hosting.inherited_catalogue = local_copy(job, RunFolder(out).inherited_catalogue());
    auto workload = std::make_shared<const Workload>(assemble(job, hosting));
    require_agreement(view_.opening->identity, workload->identity);
    return workload;
  }

  void require_shared(Store& store, const std::string& out) try {
    const Time deadline = SteadyClock().now() + kLongestSharingDelay;
    while (read_note(store, kTokenNote) != view_.opening->token) {
      if (SteadyClock().now() > deadline)
        throw std::system_error(ENOENT, std::generic_category(),
                                "it does not see the coordinator's files");
      std::this_thread::sleep_for(kTick);
    }
    const std::string probe = fmt::format("probe-{:x}", fresh_id());
    store.claim(probe);
    store.remove(probe);
  } catch (const std::system_error& error) {
    const std::string complaint = fmt::format(
        "{} on {} cannot use {}: {}; --out must be a folder that the coordinator and the shards "
        "share, or an s3:// path",
        name_.text(), own_host_name(), out, error.what());
    guest_.complain(complaint);
    throw InputError("{}", complaint);
  }

  /// By default a node uses the interface that leads to the coordinator.
  TcpTransport::Options addresses() const {
    const std::string& coordinator = view_.coordinator.host;
    HostPort own{
        own_address_toward(resolve(coordinator).value_or("127.0.0.1")).value_or(own_host_name())};
    HostPort bind = own;
    // The coordinator's name, on its own machine, may stand for loopback.
    if (is_loopback(own.host) && !is_loopback(coordinator)) {
      own = {coordinator};
      bind = {"*"};
    }
    if (site_.advertised)
      bind = {is_loopback(site_.advertised->host) ? site_.advertised->host : "*",
              site_.advertised->port};
    bind = site_.bind.value_or(bind);
    const bool is_wildcard = bind.host == "*" || bind.host == "0.0.0.0" || bind.host == "::";
    if (!is_wildcard) own = {bind.host};
    return {bind, site_.advertised.value_or(own), view_.coordinator, hash_of_terms(job_),
            job_.cluster.queue_bytes};
  }

  const NodeSite& site_;
  const Job& job_;
  NodeName name_;
  Console console_;
  std::shared_ptr<Store> own_checkpoints_;
  std::atomic<bool> has_ended_ = false;
  const Time started_ = SteadyClock().now();
  Guest guest_;
  Guest::View view_;
  std::optional<int> status_;
  Time unsignalled_at_ = started_;
};

}  // namespace

int run_member(const NodeSite& site, NodeName name) try {
  for (;;) {
    if (const auto status = Visit(site, name).run()) return *status;
  }
} catch (const ReadingWatch::Interrupted&) {
  return 128 + site.interruption->signal;
}

}  // namespace troupe
