#pragma once

#include "runtime/roles/exchange.h"
#include "runtime/roles/member.h"
#include "runtime/roles/phase_log.h"
#include "runtime/roles/usual_time.h"

namespace troupe {

/// Takes each of its leases through a pull, its device and a push. The answer to a push brings the
/// parameters for the next lease, so most need no pull. Embedding rows are fetched a lease ahead.
class Worker final : public Member {
 public:
  using Submit = std::function<void(DeviceTask)>;

  Worker(Surroundings surroundings, std::unique_ptr<Endpoint> endpoint, Submit submit);

  void start() override;
  /// `began` is when the device took up the task. Its thread may have run other actors until then.
  void on_device_result(DeviceResult result, Time began);

 private:
  enum class Stage : uint8_t {
    unread,
    reading,
    fetching,
    overdue,
    queued,
    computing,
    computed,
    pushing,
    done
  };

  struct Task {
    Outcome outcome;
    Stage stage = Stage::queued;
    std::vector<uint64_t> read_versions;  ///< By shard.
    std::optional<Exchange> fetch;
    std::optional<Patience> fetch_deadline;
    Shares rows;
    std::shared_ptr<Memo> memo;
    Trained trained;

    const Lease& lease() const { return outcome.lease; }
  };

  bool join(const Body& orders) override;
  void on_current(const Address& from, Body body) override;
  void on_working_tick() override;
  Body status() override;

  void follow(const WorkerOrders& orders);
  void take(Reply& reply);
  void finish(Task& task);

  void advance();
  void push(Task& task);
  void pull(const Lease& lease);
  void read(Task& task);
  void fetch(Task& task, RowRequest request);
  void compute(Task& task);
  Pull pull_for(const Lease& lease) const;
  bool should_read() const;
  bool has_parameters_for(const Lease& lease) const;
  Phase phase();
  Task* first_in(Stage stage);

  Submit submit_;
  std::optional<DeviceInfo> device_;
  std::optional<Phase> device_phase_;  ///< With which its task begins, while it has one.
  std::vector<Address> shards_;
  uint64_t orders_sequence_ = 0;
  uint64_t status_sequence_ = 0;
  std::vector<Task> tasks_;

  Shares latest_;
  Shares pinned_;
  std::optional<Exchange> push_;
  std::optional<Exchange> pull_;
  Lease pulled_for_;
  uint32_t exchanges_ = 0;
  UsualTime round_trip_;
  PhaseLog log_;
};

}  // namespace troupe
