#pragma once

#include "runtime/roles/member.h"
#include "runtime/roles/saver.h"
#include "runtime/roles/updater.h"

namespace troupe {

/// Holds a share of the parameters: applies pushes, answers pulls, and takes cuts.
class Shard final : public Member {
 public:
  Shard(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint, Clerk clerk);

  void start() override;

 private:
  /// What an evaluation reads.
  struct Pinned {
    Cut cut;
    Values values;
    std::unique_ptr<RowStore::Snapshot> rows;
  };

  bool join(const Body& orders) override;
  void on_current(const Address& from, Body body) override;
  Body status() override { return status_; }

  void make_store();
  void load(const ShardOrders& orders);
  void follow(const ShardOrders& orders);
  void take(const Cut& cut);
  void save(const Cut& cut);
  void answer(const Address& from, const Pull& pull);
  void answer(const Address& from, Push push);
  bool fill(Reply& reply, const Pull& pull);
  Reply reply_to(uint64_t request) const;
  void report_changes();

  std::unique_ptr<Optimizer> users_optimizer_;
  std::unique_ptr<Optimizer> users_table_optimizer_;
  std::optional<ParameterStore> store_;
  std::optional<RowStore> rows_;    ///< The next three hold snapshots of it.
  std::optional<Updater> updater_;  ///< Once this generation's state is loaded.
  std::optional<Pinned> pinned_;
  Saver saver_;
  ShardStatus status_;
  bool owes_report_ = false;
};

}  // namespace troupe
