#include "runtime/simulation/stand_in.h"

namespace troupe {
namespace {

class IdleBackend final : public HostBackend {
 public:
  std::string description() const override { return "nothing"; }
  bool has_fast_bf16() const override { return false; }
  std::unique_ptr<Program> compile(const Graph& /*graph*/) override {
    throw std::logic_error("a stand-in has no graphs");
  }
  std::unique_ptr<Sieve> make_sieve(size_t /*count*/, size_t /*width*/) override {
    throw std::logic_error("a stand-in has no items");
  }
  void scale(const Array& /*to*/, const Array& /*from*/, float /*factor*/,
             Write /*write*/) override {}
  void update(const Update& /*update*/) override {}
};

class IdleDevice final : public Device {
 public:
  IdleDevice(const Plan& plan, Buffer zeros) : plan_(plan), zeros_(std::move(zeros)) {}

  DeviceInfo info() const override { return {"a stand-in, without arithmetic"}; }
  Learnt train(const DeviceTask& task) override {
    const auto samples = static_cast<uint32_t>(plan_.samples_before(task.index + 1) -
                                               plan_.samples_before(task.index));
    return Trained{{{DType::f32, {zeros_}}, samples}};
  }
  Scored score(const DeviceTask& /*task*/) override { return Tally{}; }

 private:
  Plan plan_;
  Buffer zeros_;
};

}  // namespace

StandIn stand_in_for(const Workload& real) {
  Workload workload{real.job, real.plan};
  workload.job.checks.clear();
  workload.job.actors.clear();
  workload.job.train.optimizer.make_users = nullptr;
  workload.job.eval = {.every_epochs = std::nullopt};
  workload.layout.add({"token", {static_cast<int64_t>(real.job.cluster.shards * Layout::kBlock)}});
  const Buffer zeros = Buffer::allocate(workload.layout.bytes(kWeights, DType::f32));
  workload.make_device = [plan = real.plan, zeros](int) {
    return std::make_unique<IdleDevice>(plan, zeros);
  };
  workload.make_shard_backend = [](int) { return std::make_unique<IdleBackend>(); };
  workload.initialize = [](const Stretch&) {};

  const TrainSettings& train = real.job.train;
  const DType wire = train.wire.value_or(train.precision.value_or(DType::f32));
  double real_bytes = real.lease_row_bytes;
  for (const Segment segment : kSegments) real_bytes += real.layout.bytes(segment, wire);
  return {std::move(workload), real_bytes / zeros.size()};
}

}  // namespace troupe
