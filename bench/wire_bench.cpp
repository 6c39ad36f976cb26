// Has one worker fetch and push parameters over loopback TCP, with no arithmetic between, and times
// that in turns with a bare ZeroMQ exchange of the same bytes.

#include <fmt/core.h>

#include <future>
#include <thread>
#include <zmq.hpp>

#include "actors/hosts/live_host.h"
#include "apps/process_setup.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/net/tcp_transport.h"
#include "runtime/records/sample_order.h"
#include "runtime/store/memory_store.h"

namespace troupe {
namespace {

constexpr uint32_t kTableRows = 1'000'000;
constexpr uint32_t kRows = 4096;
constexpr uint32_t kWidth = 64;

/// The first leases create the table, and are not timed.
constexpr uint64_t kFillingLeases = kTableRows / kRows;

struct Trial {
  const char* name;
  bool has_rows;
  std::optional<Key> key;
  uint64_t leases;
  bool overlaps = false;
  int64_t mebibytes = 1;  ///< Each way, in each lease.

  size_t bytes() const { return mebibytes * kRows * kWidth * sizeof(float); }
};

class Mover final : public Device {
 public:
  Mover(const Trial& trial, std::array<Time, 2>& span)
      : has_rows_(trial.has_rows),
        span_(span),
        keys_(has_rows_ ? kTableRows : 0),
        gradient_(Buffer::holding(std::vector<float>(trial.bytes() / sizeof(float), 0.01F))) {
    const Permutation order(kTableRows, 0);
    for (uint64_t place = 0; place < keys_.size(); ++place) keys_[place] = order.at(place);
  }

  DeviceInfo info() const override { return {"nothing"}; }
  RowRequest read(const DeviceTask& task) override { return {{keys_of(task.index)}}; }
  Learnt train(const DeviceTask& task) override {
    span_[task.index <= kFillingLeases ? 0 : 1] = SteadyClock().now();
    if (!has_rows_) return Trained{Gradient{Values{DType::f32, {gradient_}}, 1}};
    return Trained{.gradient = {.samples = 1},
                   .rows = {RowGradient{keys_of(task.index), uses_, gradient_}}};
  }
  Scored score(const DeviceTask& /*task*/) override { return Tally{}; }

 private:
  /// Later leases jump about, so that they do not follow the order in which rows were stored.
  RowKeys keys_of(uint64_t lease) const {
    std::vector<uint64_t> keys(kRows);
    for (uint64_t i = 0; i < kRows; ++i) {
      const uint64_t place = lease * kRows + i;
      keys[i] = lease < kFillingLeases ? place : keys_[place % kTableRows];
    }
    return {{kRows}, Buffer::holding(std::move(keys))};
  }

  bool has_rows_;
  std::array<Time, 2>& span_;
  std::vector<uint64_t> keys_;
  Buffer uses_ = Buffer::holding(std::vector<uint32_t>(kRows, 1));
  Buffer gradient_;
};

double time_job(const Trial& trial, const TcpTransport& transport) {
  std::array<Time, 2> span{};
  const Job job{.cluster = {.workers = 1},
                .train = {.batch_size = 1, .optimizer = {"sgd", Sgd{}}, .overlap = trial.overlaps}};
  const auto workload = std::make_shared<Workload>(
      Workload{job, plan_of(job.train, kFillingLeases + trial.leases + 1)});
  workload->evaluation_units = 1;
  trial.has_rows ? workload->tables.push_back({"rows", kWidth, 0.1F})
                 : void(workload->layout.add({"weights", {trial.mebibytes * kRows, kWidth}}));
  workload->make_device = [&](int) { return std::make_unique<Mover>(trial, span); };
  workload->make_shard_backend = [](int) { return make_cpu_backend(1); };
  workload->initialize = [](const Stretch&) {};

  const Venue venue{workload, make_memory_store()};
  const HostPort loopback{"127.0.0.1"};
  TcpTransport::Listening coordinator =
      transport.open({loopback, loopback}, [](const std::string&) { return ""; });
  std::vector<std::jthread> members;
  for (const Role role : {Role::shard, Role::worker}) {
    members.emplace_back([&, role](const std::stop_token& stop) {
      run_as_node(venue, {role},
                  transport.open({loopback, loopback, coordinator.advertised}).endpoint,
                  [&](NodeHandle&) { return !stop.stop_requested(); });
    });
  }
  if (const auto failure = run_as_node(venue, {}, std::move(coordinator.endpoint), nullptr).failure)
    throw RunError("{}", failure->message);
  return to_seconds(span[1] - span[0]);
}

double time_echo(const Trial& trial, zmq::context_t& context) {
  zmq::socket_t server(context, zmq::socket_type::pair);
  zmq::socket_t client(context, zmq::socket_type::pair);
  if (trial.key) {
    server.set(zmq::sockopt::curve_server, true);
    client.set(zmq::sockopt::curve_serverkey, trial.key->public_half);
    client.set(zmq::sockopt::curve_publickey, trial.key->public_half);
    for (zmq::socket_t* socket : {&server, &client})
      socket->set(zmq::sockopt::curve_secretkey, trial.key->secret);
  }
  server.bind("tcp://127.0.0.1:*");
  client.connect(server.get(zmq::sockopt::last_endpoint));
  // The bytes of each request of a lease, and of its answer.
  std::vector<std::pair<size_t, size_t>> turns{{trial.bytes(), trial.bytes()}};
  if (trial.has_rows)
    turns = {{kRows * sizeof(uint64_t), trial.bytes()},
             {kRows * (sizeof(uint64_t) + sizeof(uint32_t)) + trial.bytes(), 1}};
  const Buffer bytes = Buffer::allocate(2 * trial.bytes());
  const auto talk = [&](zmq::socket_t& socket, bool asks) {
    zmq::message_t message;
    for (uint64_t turn = 0; turn < trial.leases * turns.size(); ++turn) {
      const auto [request, answer] = turns[turn % turns.size()];
      if (!asks) std::ignore = socket.recv(message);
      socket.send(zmq::message_t(bytes.data(), asks ? request : answer, nullptr),
                  zmq::send_flags::none);
      if (asks) std::ignore = socket.recv(message);
    }
  };
  const std::jthread answering([&] { talk(server, false); });
  const Time started = SteadyClock().now();
  talk(client, true);
  return to_seconds(SteadyClock().now() - started);
}

void compare() {
  const Key key = Key::generate();
  // All stay open to the end: closing one can crash CURVE in another.
  const TcpTransport plain({}, 2);
  const TcpTransport encrypted(key, 2);
  zmq::context_t context(2);
  fmt::print("| each way | Troupe, GB/s | bare ZeroMQ | share |\n|---|---:|---:|---:|\n");
  for (const Trial& trial :
       {Trial{"4,096 of 1M rows", true, {}, 1500}, Trial{"dense", false, {}, 1500},
        Trial{"dense, `overlap`", false, {}, 1500, true},
        Trial{"dense, 8 MiB", false, {}, 200, true, 8}, Trial{"dense, CURVE", false, key, 200},
        Trial{"dense, CURVE, `overlap`", false, key, 200, true}}) {
    std::array<std::array<double, 5>, 2> rates{};
    for (size_t round = 0; round < rates[0].size(); ++round) {
      rates[0][round] =
          2e-9 * trial.bytes() * trial.leases / time_job(trial, trial.key ? encrypted : plain);
      rates[1][round] = 2e-9 * trial.bytes() * trial.leases / time_echo(trial, context);
    }
    for (auto& own : rates) std::ranges::sort(own);
    fmt::print("| {} | {:.2f} | {:.2f} | {:.0f}% |\n", trial.name, rates[0][2], rates[1][2],
               100 * rates[0][2] / rates[1][2]);
  }
}

}  // namespace
}  // namespace troupe

int main() try {
  troupe::set_up_process(troupe::Process::node);
  troupe::compare();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
