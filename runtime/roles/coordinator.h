#pragma once

#include "runtime/roles/agenda.h"
#include "runtime/roles/aggregator.h"
#include "runtime/roles/archivist.h"
#include "runtime/roles/company.h"
#include "runtime/roles/roster.h"

namespace troupe {

/// Leases work, orders cuts, recovers from the loss of a shard, and ends the job.
class Coordinator final : public ClusterNode {
 public:
  using Publish = std::function<void(News)>;

  Coordinator(const Surroundings& surroundings, std::unique_ptr<Endpoint> endpoint, Clerk clerk,
              Publish publish);

  void start() override { open_generation(); }
  void fail(const std::exception& error) override;
  void on_evaluated(const Evaluated& evaluated);
  /// Saves and ends the job, or if `is_urgent` just ends it.
  void interrupt(int signal, bool is_urgent);

 private:
  /// All that a recovery throws away.
  struct Round {
    ShardOrders orders;
    LeaseBook book;
    Agenda agenda;
    Company company;
    bool is_running = false;
    bool is_cutting = false;
    std::optional<Cut> writing;  ///< Until the shards have written it.
    double seconds_at_cut = 0;
    Steering steering_at_cut;
    uint32_t pinned_cut = 0;
    bool is_congested = false;
    bool is_over_budget = false;
  };

  void on_message(Message message) override;
  void on_tick() override;

  // Generations
  void open_generation();
  void begin_round(const Archivist::Opening& opening);
  void recover();
  void hear_shard(const Address& from, uint32_t generation, const ShardStatus& status);

  // Work
  void hear_worker(const Address& from, uint32_t generation, WorkerStatus status);
  void advance();
  void start_when_ready();
  void send_orders(const WorkerRoster::Entry& worker);
  void send_shard_orders();

  // Cuts
  void advance_cuts();
  void open_evaluation(const Cut& cut);
  bool is_out_of_patience(size_t more_evaluations) const;
  void end_if_out_of_patience(uint64_t lease);
  std::optional<Best> best_with(const Checkpoint& checkpoint) const;
  void commit(const Cut& cut, const std::vector<ShardStatus>& written);
  void on_save_failed(const std::string& checkpoint, const std::string& error);
  void adapt_save_interval();
  void retry_later(const std::string& problem, std::function<void()> retry);

  // Users' actors
  void direct_actors();
  Address address_of(NodeName node) const;
  void hear_actor(const TurnTaken& taken);

  // Results
  void notify(Notice::Level level, std::string text);
  void publish_work();
  void finish(std::optional<Failure> failure = {});
  std::string hold_up() const;
  Duration time_trained() const { return trained_until_ - trained_from_.value_or(trained_until_); }

  Archivist archivist_;
  Publish publish_;
  WorkerRoster workers_;
  ShardRoster shards_;
  std::optional<Round> round_;
  uint64_t orders_sequence_ = 0;

  Patience progress_;
  Patience late_workers_;
  bool waits_for_workers_ = true;
  std::optional<Patience> save_timer_;
  std::optional<Time> save_requested_at_;  ///< Of the periodic save that is under way.
  Patience retry_timer_;
  std::function<void()> retry_;
  std::string file_problem_;

  std::vector<WorkReport> reports_;
  std::set<std::string> devices_seen_;
  std::optional<uint64_t> lost_leases_;  ///< How many were applied when a recovery began.
  double earlier_train_seconds_ = 0;
  std::optional<Time> trained_from_;
  Time trained_until_{};
  JobResult result_;
};

}  // namespace troupe
