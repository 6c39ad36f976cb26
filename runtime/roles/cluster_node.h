#pragma once

#include "runtime/net/link.h"
#include "runtime/roles/actor_host.h"
#include "runtime/store/store.h"

namespace troupe {

/// How often a node's host calls `tick`.
inline constexpr Duration kTick = std::chrono::milliseconds(50);

/// A deadline that counts ticks, so that it does not pass while the whole job is suspended.
class Patience {
 public:
  explicit Patience(Duration length) : length_(length) {}

  void renew() { spent_ = {}; }
  /// Spends one tick.
  bool runs_out() { return (spent_ += kTick) >= length_; }

 private:
  Duration length_;
  Duration spent_{};
};

/// A node's view of the world, all of which a simulation replaces.
struct Surroundings {
  std::shared_ptr<const Workload> workload;
  NodeName name;
  Address coordinator;
  std::shared_ptr<const Clock> clock;
  std::shared_ptr<Store> store;
};

/// A coordinator, shard or worker, without its actor. One thread calls it at a time.
class ClusterNode {
 public:
  ClusterNode(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint);
  virtual ~ClusterNode() = default;

  Endpoint& endpoint() { return link_.endpoint(); }
  bool has_ended() const { return has_ended_; }
  /// Why it ended without being told to, if it did.
  const std::optional<Failure>& complaint() const { return complaint_; }

  /// Whether users' actors may take turns here. Then `host_actors` comes before `start`.
  bool has_actors() const;
  void host_actors(Clerk clerk) {
    actor_host_.emplace(surroundings_.workload, surroundings_.name, std::move(clerk));
  }

  virtual void start() = 0;
  /// Ignores a packet that is malformed.
  void receive(Packet& packet);
  void tick();
  /// Ends the job because one of the node's calls threw `error`.
  virtual void fail(const std::exception& error) = 0;
  void end(std::optional<Failure> complaint = {}) {
    has_ended_ = true;
    complaint_ = std::move(complaint);
  }

 protected:
  virtual void on_message(Message message) = 0;
  virtual void on_tick() = 0;

  const Surroundings& surroundings() const { return surroundings_; }
  const Workload& workload() const { return *surroundings_.workload; }
  ActorHost& actor_host() { return actor_host_.value(); }
  Time now() const { return surroundings_.clock->now(); }
  Duration timeout() const { return from_seconds(workload().job.cluster.timeout_seconds); }

  void send(const Address& to, Body body) { link_.send(to, generation_, std::move(body)); }

  /// 0 until the node has joined one.
  uint32_t generation_ = 0;

 private:
  Surroundings surroundings_;
  Link link_;
  std::optional<ActorHost> actor_host_;
  Patience peer_cleaning_;
  bool has_ended_ = false;
  std::optional<Failure> complaint_;
};

}  // namespace troupe
