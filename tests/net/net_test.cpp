#include <gmock/gmock.h>

#include <condition_variable>
#include <deque>
#include <fstream>
#include <random>

#include "runtime/net/codec.h"
#include "runtime/net/link.h"
#include "runtime/net/local_transport.h"
#include "runtime/net/shared_memory.h"
#include "runtime/net/zmq_transport.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

using namespace std::chrono_literals;

Buffer noise(size_t size) {
  Buffer buffer = Buffer::allocate(size);
  std::mt19937 random(size);
  for (uint8_t& byte : buffer.as<uint8_t>()) byte = random();
  return buffer;
}

/// One of each kind, with no field at its default.
std::vector<Body> samples() {
  const Lease lease{1, true, 2, 3};
  const Values values{DType::bf16, {noise(8), {}, noise(4)}};
  const RowKeys keys{{1, 2}, noise(24)};
  return {End{},
          Failure{"cause", true},
          WorkerStatus{1,
                       2,
                       "cpu",
                       {{lease, true, 4, 5ns, Tally{6, 7, 8, 9.5, {1.5}, noise(3)}}},
                       {{Phase::push, 1ns, 2ns}}},
          WorkerOrders{1, {"a", "b"}, {lease, lease}},
          ShardStatus{1,
                      "damage",
                      2,
                      3,
                      {"file",
                       {{{kVectors, 1}, {2, 3}, 4}},
                       5,
                       6,
                       {{{{1, RecordKind::waiting, 2}}, 3}},
                       "dense state",
                       "table state"},
                      "error",
                      true,
                      true},
          ShardOrders{"checkpoint", 2, {3, 4, true, true, 0.5}, 5},
          Pull{1, DType::bf16, Pull::Wanted::pinned, 2, keys},
          Push{1, 2, 3, 4, 0.5F, values, RowGradient{keys, noise(12), noise(48)}},
          Reply{1, 2, true, 3, 4, 5, values, noise(16)},
          Turn{{1, 2, 3}, "state", {Cue::Kind::message, "sender", "text", {}, 4}},
          TurnTaken{{1, 2, 3}, "state", {{Deed::Kind::send, 4, "text", 0.5}}}};
}

TEST(Codec, GivesBackEveryMessage) {
  ASSERT_EQ(samples().size(), std::variant_size_v<Body>);
  for (const Body& body : samples()) {
    Packet packet = encode("me", 7, body);
    const size_t bytes = packet.bytes();
    const Message message = decode(packet).value();
    EXPECT_EQ(message.from, "me");
    EXPECT_EQ(message.generation, 7);
    const Packet again = encode(message.from, message.generation, message.body);
    EXPECT_EQ(again.header, packet.header) << body.index();
    EXPECT_EQ(again.bytes(), bytes);
  }
}

TEST(Codec, RefusesEveryHeaderThatIsCutOff) {
  for (const Body& body : samples()) {
    for (Packet packet = encode("me", 7, body); !packet.header.empty();) {
      packet.header.pop_back();
      EXPECT_FALSE(decode(packet));
    }
  }
}

TEST(Codec, SurvivesChangedBytes) {
  std::mt19937 random(1);
  int refused = 0;
  for (const Body& body : samples()) {
    for (int trial = 0; trial < 300; ++trial) {
      Packet packet = encode("me", 7, body);
      const std::span bytes = std::as_writable_bytes(std::span(packet.header));
      bytes[random() % bytes.size()] = static_cast<std::byte>(random());
      refused += decode(packet) ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 300);
}

TEST(ByteBudget, AdmitsAFewMessagesOfAnySizeAndThenCountsBytes) {
  ByteBudget budget(100);
  std::vector<ByteBudget::Ticket> held;
  for (const size_t bytes : {1000, 10, 10}) held.push_back(budget.try_take(bytes).value());
  EXPECT_FALSE(budget.try_take(1));
  held[0] = {};
  for (const size_t bytes : {40, 40}) held.push_back(budget.try_take(bytes).value());
  EXPECT_FALSE(budget.try_take(1));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_FALSE(budget.take(1, stop.get_token()));
}

class Inbox {
 public:
  Endpoint::Receiver receiver() {
    return [this](std::shared_ptr<Packet> packet) {
      const std::lock_guard lock(mutex_);
      packets_.push_back(std::move(packet));
      arrived_.notify_one();
    };
  }

  std::shared_ptr<Packet> next() {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, 60s, [&] { return !packets_.empty(); }))
      throw std::runtime_error("nothing came");
    auto packet = std::move(packets_.front());
    packets_.pop_front();
    return packet;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::shared_ptr<Packet>> packets_;
};

class Transport : public ::testing::TestWithParam<std::string> {
 protected:
  Address address(const std::string& name) const {
    return GetParam() + "://" + (folder.path() / name).string();
  }
  std::unique_ptr<Endpoint> open(const std::string& name) {
    return GetParam() == "local" ? local.open(address(name)) : zmq.open(address(name));
  }

  ScratchFolder folder;
  Inbox inbox;
  LocalTransport local{1'000'000};
  ZmqTransport zmq{{.frame_bytes = 1000}};
};

TEST_P(Transport, CarriesFramesOfAnySizeEvenToAPeerThatStartsLate) {
  const auto sender = open("a");
  Frames frames;
  for (const size_t size : {3, 0, 999, 1000, 1001, 2000, 300'001, 0}) frames.push_back(noise(size));
  sender->send(address("b"), {{1, 2, 3}, frames});
  const auto receiver = open("b");
  receiver->listen(inbox.receiver());

  const auto packet = inbox.next();
  EXPECT_THAT(packet->header, ::testing::ElementsAre(1, 2, 3));
  ASSERT_EQ(packet->frames.size(), frames.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    EXPECT_TRUE(std::ranges::equal(packet->frames[i].as<uint8_t>(), frames[i].as<uint8_t>())) << i;
    EXPECT_EQ(reinterpret_cast<uintptr_t>(packet->frames[i].data()) % sizeof(float), 0);
  }
  EXPECT_EQ(packet->frames[6].data() == frames[6].data(), GetParam() == "local") << "copies";
}

TEST_P(Transport, HoldsABoundedNumberOfBytesForAPeerThatDoesNotRead) {
  Link link(open("a"), 1'000'000);
  const Values values{DType::f32, {noise(90'000)}};
  for (uint64_t lease = 0; lease < 1000; ++lease)
    link.send(address("b"), 1, Push{.lease = lease, .gradient = values});

  const auto receiver = open("b");
  receiver->listen(inbox.receiver());
  const auto next_lease = [&] { return std::get<Push>(decode(*inbox.next()).value().body).lease; };
  for (uint64_t lease = 0; lease < 11; ++lease) EXPECT_EQ(next_lease(), lease);
  link.send(address("b"), 1, Push{.lease = 5000, .gradient = values});
  EXPECT_EQ(next_lease(), 5000);
}

class SharedMemory : public ::testing::Test {
 protected:
  Address address(const std::string& name) const {
    return "ipc://" + (folder.path() / name).string();
  }
  std::unique_ptr<Endpoint> open(const std::string& name, size_t peer_bytes = 64 << 20) {
    return with_shared_memory(zmq.open(address(name)), peer_bytes);
  }
  static int mapped_trays() {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) count += line.contains("/SYSV") ? 1 : 0;
    return count;
  }
  static bool is_in_a_tray(const Buffer& frame) {
    std::ifstream maps("/proc/self/maps");
    const auto place = reinterpret_cast<uintptr_t>(frame.data());
    for (std::string line; std::getline(maps, line);) {
      if (place < std::stoull(line.substr(line.find('-') + 1), nullptr, 16))
        return line.contains("/SYSV");
    }
    return false;
  }

  ScratchFolder folder;
  Inbox inbox;
  ZmqTransport zmq{{}};
};

TEST_F(SharedMemory, KeepsPacketsIntactWhileTheyAreHeldAndUsesTheirMemoryAgain) {
  const auto sender = open("a");
  const auto receiver = open("b");
  receiver->listen(inbox.receiver());
  const auto frames_of = [](uint8_t number) {
    return Frames{Buffer::holding(std::vector<uint8_t>(50'001 + 9000 * number, number)),
                  {},
                  Buffer::holding(std::vector<uint8_t>(3, number + 1))};
  };
  std::vector<std::shared_ptr<Packet>> held;
  for (uint8_t number = 0; number < 12; ++number) {
    sender->send(address("b"), {{number}, frames_of(number)});
    held.push_back(inbox.next());
  }
  for (uint8_t number = 0; number < 12; ++number) {
    EXPECT_THAT(held[number]->header, ::testing::ElementsAre(number));
    EXPECT_TRUE(std::ranges::equal(held[number]->frames, frames_of(number),
                                   [](const Buffer& a, const Buffer& b) {
                                     return std::ranges::equal(a.as<uint8_t>(), b.as<uint8_t>());
                                   }));
    EXPECT_EQ(is_in_a_tray(held[number]->frames[0]), number < 8);
  }
  const std::byte* freed = std::exchange(held[5], nullptr)->frames[0].data();
  sender->send(address("b"), {{1}, frames_of(1)});
  EXPECT_EQ(inbox.next()->frames[0].data(), freed);
}

TEST_F(SharedMemory, HoldsAFewPacketsPastItsBudgetAndGivesThatMemoryBack) {
  const auto sender = open("a", 1000);
  const auto receiver = open("b");
  receiver->listen(inbox.receiver());
  const auto pass_one = [&] {
    sender->send(address("b"), {{1}, {noise(100'000)}});
    return inbox.next()->frames[0];
  };
  std::vector<Buffer> held(5);
  std::ranges::generate(held, pass_one);
  EXPECT_EQ(std::ranges::count_if(held, is_in_a_tray), ByteBudget::kAlwaysAdmitted);
  held.clear();
  // Of the three, the sender keeps one. The receiver lets go of the others when it meets a new one.
  held = {pass_one(), pass_one()};
  EXPECT_EQ(std::ranges::count_if(held, is_in_a_tray), 2);
  EXPECT_EQ(mapped_trays(), 2 * 2);
}

TEST_F(SharedMemory, OutlastsTheSenderOnceReceivedAndElseLosesThePacket) {
  const auto receiver = open("b");
  const Buffer frame = noise(100'000);
  open("gone")->send(address("b"), {{1}, {frame}});
  auto sender = open("a");
  sender->send(address("b"), {{2}, {frame}});
  receiver->listen(inbox.receiver());
  const auto packet = inbox.next();
  sender.reset();
  EXPECT_THAT(packet->header, ::testing::ElementsAre(2));
  EXPECT_TRUE(std::ranges::equal(packet->frames[0].as<uint8_t>(), frame.as<uint8_t>()));
}

TEST(LocalTransport, HoldsABoundedNumberOfBytesForAListenerThatKeepsItsPackets) {
  LocalTransport transport(500'000);
  std::vector<std::shared_ptr<Packet>> kept;
  const auto receiver = transport.open("b");
  receiver->listen([&](std::shared_ptr<Packet> packet) { kept.push_back(std::move(packet)); });
  Link link(transport.open("a"), 1'000'000);
  const Push push{.gradient = {DType::f32, {noise(90'000)}}};
  for (int i = 0; i < 100; ++i) link.send("b", 1, push);
  EXPECT_EQ(kept.size(), 5 + 11);
  kept.clear();
  link.send("b", 1, push);
  EXPECT_EQ(kept.size(), 1);
}

INSTANTIATE_TEST_SUITE_P(Net, Transport, ::testing::Values("local", "ipc"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace troupe::testing
