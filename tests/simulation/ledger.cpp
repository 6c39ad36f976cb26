#include "tests/simulation/ledger.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/checkpoint/row_files.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/core/checksum.h"
#include "runtime/store/memory_store.h"

namespace troupe::testing {
namespace {

/// Each shard's share: the counters, then a gradient's note.
enum Slot : size_t { kIsPush = Ledger::kMaxLeases, kReadCount, kReadState, kShareSize = 256 };
constexpr uint64_t kUnits = 3;

std::span<float> counters(std::span<float> share) { return share.first(Ledger::kMaxLeases); }
std::span<float> counters(const Buffer& share) { return counters(share.as<float>()); }

float total(std::span<const float> counts) { return std::reduce(counts.begin(), counts.end()); }

/// A hash that a float holds exactly.
float state_of(std::span<const float> counts) {
  return static_cast<float>(checksum(std::as_bytes(counts)) >> 40U);
}

/// Whether they hold each lease below `lease` once, and no other.
bool is_cut(std::span<const float> counts, size_t lease) {
  return total(counts) == lease &&
         std::ranges::count(counts.first(lease), 1.0F) == static_cast<int>(lease);
}

/// Every lease uses the shared keys, and one key of its own.
constexpr uint64_t kSharedKeys = 4;
const std::vector<Table> kTables{{"marks", Ledger::kMaxLeases}};

std::vector<RowKeys> keys_by_shard(Range leases, uint32_t shards) {
  std::vector<std::vector<uint64_t>> keys(shards);
  for (uint64_t key = 0; key < kSharedKeys; ++key) keys[shard_of(key, shards)].push_back(key);
  for (uint64_t key = kSharedKeys + leases.first; key < kSharedKeys + leases.end(); ++key)
    keys[shard_of(key, shards)].push_back(key);
  std::vector<RowKeys> requests;
  requests.reserve(shards);
  for (const auto& own : keys)
    requests.push_back({{static_cast<uint32_t>(own.size())}, Buffer::holding(own)});
  return requests;
}

/// Whether the row bears the marks of the leases below `lease` that use it, and of no other.
bool is_cut(uint64_t key, std::span<const float> row, size_t lease) {
  for (size_t other = 0; other < row.size(); ++other) {
    const bool is_due = other < lease && (key < kSharedKeys || key == kSharedKeys + other);
    if ((row[other] != 0) != is_due) return false;
  }
  return true;
}

struct AskedKeys final : Memo {
  std::vector<RowKeys> by_shard;
  bool is_second_round = false;
};

}  // namespace

/// The back end of one life of one shard.
class Ledger::Counting final : public Backend {
 public:
  Counting(Ledger& ledger, int shard) : ledger_(ledger), ever_(ledger.states_[shard]) {}

  std::string description() const override { return "ledger"; }
  bool has_fast_bf16() const override { return false; }
  bool has_tf32() const override { return false; }
  MemoryId memory() const override { return kHostMemory; }
  Buffer allocate(size_t bytes) override {
    Buffer buffer = Buffer::allocate(bytes);
    if (values_.empty()) values_ = buffer;
    return buffer;
  }
  Buffer allocate_host(size_t bytes) override { return Buffer::allocate(bytes); }
  Buffer make_resident(const Buffer& constant) override { return constant; }
  std::unique_ptr<Program> compile(const Graph& /*graph*/) override { return nullptr; }
  std::unique_ptr<Sieve> make_sieve(size_t /*count*/, size_t /*width*/) override { return nullptr; }
  void finish() override {}

  void copy(const Buffer& to, const Buffer& from) override {
    std::copy_n(from.data(), from.size(), to.data());
    if (to.data() != values_.data()) return;
    const std::span restored = counters(values_);
    accepted_ = total(restored);
    ledger_.require(accepted_ == 0 || ever_.contains(state_of(restored)),
                    "a restored state never existed");
    ledger_.require(is_cut(restored, accepted_), "a restored state is not a cut");
    since_restore_ = {state_of(restored)};
  }

  void scale(const Array& to, const Array& from, float /*factor*/, Write write) override {
    if (write == Write::replace) std::ranges::fill(to.buffer.as<float>(), 0.0F);
    add(to.buffer, from.buffer);
  }

  void update(const Update& update) override {
    add(update.values, update.gradient.buffer);
    ledger_.require(std::ranges::max(counters(values_)) == 1, "a lease was applied twice");
    since_restore_.insert(state_of(counters(values_)));
    ever_.insert(state_of(counters(values_)));
    copy(update.states[0], values_);
    copy(update.snapshot.buffer, values_);
  }

 private:
  void add(const Buffer& to, const Buffer& from) {
    std::ranges::transform(counters(to), counters(from), counters(to).begin(), std::plus());
    const std::span note = from.as<float>();
    if (note[kIsPush] == 0) return;
    ledger_.require(since_restore_.contains(note[kReadState]),
                    "a gradient came from a state that was rolled back");
    const Workload& workload = *ledger_.workload_;
    ledger_.require(workload.is_sync() || accepted_ - note[kReadCount] <= workload.max_staleness(),
                    "a gradient was past the staleness bound");
    ++accepted_;
  }

  Ledger& ledger_;
  std::set<float>& ever_;
  std::set<float> since_restore_;
  Buffer values_;
  float accepted_ = 0;
};

class Ledger::Noting final : public Device {
 public:
  explicit Noting(Ledger& ledger) : ledger_(ledger), workload_(*ledger.workload_) {}

  DeviceInfo info() const override { return {"a ledger"}; }

  RowRequest read(const DeviceTask& task) override {
    return ask_for({task.is_evaluation ? 0 : task.index, 1});
  }

  Learnt train(const DeviceTask& task) override {
    const uint64_t lease = task.index;
    const std::vector<Share>& shares = *task.shares;
    const Buffer gradient = Buffer::allocate(shares.size() * kShareSize * sizeof(float));
    for (size_t shard = 0; shard < shares.size(); ++shard) {
      const std::span read = counters(shares[shard].values.segments[kWeights]);
      check_consistency(lease, read);
      const std::span note = gradient.as<float>().subspan(shard * kShareSize);
      note[lease] = note[kIsPush] = 1;
      note[kReadCount] = total(read);
      note[kReadState] = state_of(read);
    }
    const uint32_t samples = workload_.plan.batches_of(lease).count;
    if (const uint64_t step = workload_.job.cluster.workers; workload_.is_sync())
      require_cut_rows(task, lease / step * step, "a sync lease did not read its step's rows");
    return Trained{.gradient = {{DType::f32, {gradient}}, samples}, .rows = marks(task)};
  }

  /// The units' losses have the mean `held` only if each counts once.
  Scored score(const DeviceTask& task) override {
    const std::vector<Share>& shares = *task.shares;
    const float held = total(counters(shares[0].values.segments[kWeights]));
    for (const Share& share : shares) {
      ledger_.require(is_cut(counters(share.values.segments[kWeights]), held),
                      "an evaluation did not read a cut");
    }
    require_cut_rows(task, held, "an evaluation's rows were not a cut");
    if (task.memo && !static_cast<AskedKeys&>(*task.memo).is_second_round)
      return ask_for({static_cast<size_t>(std::max(held - 2, 0.0F)), 4}, true);
    return Tally{.samples = 1, .loss_sum = held + std::array{-5, 1, 4}.at(task.index)};
  }

 private:
  RowRequest ask_for(Range leases, bool is_second_round = false) const {
    const auto memo = std::make_shared<AskedKeys>();
    memo->by_shard = keys_by_shard(leases, workload_.job.cluster.shards);
    memo->is_second_round = is_second_round;
    return {memo->by_shard, memo};
  }

  void require_cut_rows(const DeviceTask& task, size_t lease, std::string_view violation) const {
    for (size_t shard = 0; task.memo && shard < task.rows->size(); ++shard) {
      const float* row = (*task.rows)[shard].rows.as<float>().data();
      for (const uint64_t key :
           static_cast<AskedKeys&>(*task.memo).by_shard[shard].keys.as<uint64_t>())
        ledger_.require(is_cut(key, {std::exchange(row, row + kMaxLeases), kMaxLeases}, lease),
                        violation);
    }
  }

  static std::vector<RowGradient> marks(const DeviceTask& task) {
    std::vector<RowGradient> gradients;
    for (const RowKeys& keys :
         task.memo ? static_cast<AskedKeys&>(*task.memo).by_shard : std::vector<RowKeys>()) {
      std::vector<float> values(keys.counts[0] * kMaxLeases);
      for (size_t at = task.index; at < values.size(); at += kMaxLeases) values[at] = 1;
      gradients.push_back({keys, Buffer::holding(std::vector<uint32_t>(keys.counts[0], 1)),
                           Buffer::holding(values)});
    }
    return gradients;
  }

  void check_consistency(uint64_t lease, std::span<const float> read) const {
    const uint64_t step = workload_.job.cluster.workers;
    const TrainSettings& train = workload_.job.train;
    if (train.consistency == Consistency::sync) {
      ledger_.require(is_cut(read, lease / step * step), "a sync lease did not read its step");
    } else if (train.consistency == Consistency::ssp) {
      const uint64_t needed = lease - std::min(lease, train.slack * step);
      ledger_.require(needed - total(read.first(needed)) < workload_.merged_pushes(),
                      "an ssp lease started early");
    }
  }

  Ledger& ledger_;
  const Workload& workload_;
};

/// Holds that every manifest, at every moment, names files that last and that hold its cut.
class Ledger::Disk final : public Store {
 public:
  explicit Disk(Ledger& ledger) : ledger_(ledger) {}

  std::vector<std::string> list() const override { return files_->list(); }
  size_t size(const std::string& name) const override { return files_->size(name); }
  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    files_->read(name, offset, bytes);
  }
  bool claim(const std::string& name) override { return files_->claim(name); }
  void sync(const std::string& name) override { synced_.insert(name); }

  void write(const std::string& name, std::span<const Buffer> parts) override {
    about_to_change(name);
    files_->write(name, parts);
  }

  void remove(const std::string& name) override {
    about_to_change(name);
    if (committed_.erase(name) > 0)
      ledger_.require(!committed_.empty(), "the only checkpoint was removed");
    files_->remove(name);
  }

  void publish(const std::string& name, const Buffer& content) override {
    files_->publish(name, content);
    const Manifest& manifest = committed_[name] = decode_manifest(content);
    for (const ShardFile& file : manifest.files) {
      bool is_synced = synced_.contains(file.name);
      for (uint32_t index = 0; index < file.row_files.size(); ++index)
        is_synced &= synced_.contains(row_file_name(file.name, index));
      if (!is_synced) return ledger_.require(false, "a manifest came before its files were synced");
    }
    const Layout& layout = ledger_.workload_->layout;
    for (const int plane : {0, 1}) {
      for (size_t first = 0; first < layout.size(kWeights); first += kShareSize) {
        const Stretch share{{kWeights, plane}, first, Buffer::allocate(kShareSize * sizeof(float))};
        load_stretch(*files_, manifest, layout, share);
        ledger_.require(is_cut(counters(share.numbers), manifest.lease),
                        "a checkpoint is not a cut");
      }
    }
    if (!manifest.tables.empty()) check_rows(manifest);
    ledger_.require(manifest.lease >= ledger_.last_saved_, "saved work was lost");
    ledger_.last_saved_ = manifest.lease;
  }

 private:
  void check_rows(const Manifest& manifest) {
    size_t count = 0;
    for (const ShardFile& file : manifest.files) {
      for (uint32_t index = 0; index < file.row_files.size(); ++index) {
        for_each_record(read_rows(*files_, manifest, file, index, room_), manifest.tables,
                        [&](const RowPiece&, const Record& row) {
                          ++count;
                          ledger_.require(
                              is_cut(row.key, {row.numbers(), kMaxLeases}, manifest.lease) &&
                                  row.uses == (row.key < kSharedKeys ? manifest.lease : 1),
                              "a checkpoint's rows are not a cut");
                        });
      }
    }
    ledger_.require(count == (manifest.lease > 0 ? kSharedKeys + manifest.lease : 0),
                    "a checkpoint lacks rows");
  }

  void about_to_change(const std::string& name) {
    synced_.erase(name);
    for (const auto& entry : committed_) {
      ledger_.require(!std::ranges::contains(entry.second.files, name.substr(0, name.find(".rows")),
                                             &ShardFile::name),
                      "a committed file was changed");
    }
  }

  Ledger& ledger_;
  std::shared_ptr<Store> files_ = make_memory_store();
  Buffer room_ = Buffer::reserve(kRowFileBytes);
  std::set<std::string> synced_;
  std::map<std::string, Manifest> committed_;
};

Ledger::Ledger(const Job& job, const Plan& plan)
    : workload_(std::make_shared<Workload>(Workload{job, plan})),
      store_(std::make_shared<Disk>(*this)) {
  workload_->job.train.optimizer.rule = Sgd{};
  workload_->layout.add({"counters", {static_cast<int64_t>(job.cluster.shards * kShareSize)}});
  workload_->evaluation_units = kUnits;
  workload_->make_device = [this](int) { return std::make_unique<Noting>(*this); };
  workload_->make_shard_backend = [this](int shard) {
    return std::make_unique<Counting>(*this, shard);
  };
  workload_->initialize = [](const Stretch&) {};
}

void Ledger::add_table() { workload_->tables = kTables; }

NetworkOptions Ledger::network_options() {
  return {.watch = [this](const Address& from, const Address& to, const Packet& packet) {
    auto& queue = queued_[{from, to}];
    ++queue.first;
    queue.second += packet.bytes();
    require(queue.first <= ByteBudget::kAlwaysAdmitted ||
                queue.second <= workload_->job.cluster.queue_bytes,
            "a queue was past its bound");
    return std::shared_ptr<void>(nullptr, [&queue, bytes = packet.bytes()](void*) {
      --queue.first;
      queue.second -= bytes;
    });
  }};
}

void Ledger::on_notice(const Notice& notice) {
  require(!notice.text.contains("damaged"), notice.text);
}

void Ledger::check_end(const JobResult& result) {
  if (result.failure) return require(false, "the job failed: " + result.failure->message);
  // The loss only ever rises, so the first evaluation is the best.
  const std::optional<size_t> patience = workload_->job.eval.patience;
  require(!patience || result.series.size() <= *patience + 1, "the job did not stop early");
  const bool has_stopped_early = patience && result.series.size() == *patience + 1;
  const uint64_t leases = has_stopped_early ? result.series.back().lease : workload_->plan.leases();
  if (patience) {
    require(result.best &&
                std::ranges::count(store_->list(), result.best->checkpoint + ".manifest") == 1,
            "the best checkpoint was not kept");
  }
  require(last_saved_ == leases, "the final model lacks leases");
  require(!result.series.empty() && result.series.back().lease == leases,
          "the final model was not evaluated");
  uint64_t before = 0;
  for (const auto& [lease, metrics] : result.series) {
    require(metrics.at("loss") == lease, "an evaluation's units were miscounted");
    require(lease > before, "an evaluation was kept twice");
    const auto every = workload_->job.eval.every_epochs;
    require(!every || lease - before < *every * workload_->plan.epoch_leases() +
                                           workload_->job.cluster.workers + 1,
            "an evaluation was lost");
    before = lease;
  }
}

void Ledger::require(bool holds, std::string_view violation) {
  if (!holds && violation_.empty()) violation_ = violation;
}

}  // namespace troupe::testing
