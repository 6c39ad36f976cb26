#include <csignal>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>
#include <zmq_addon.hpp>

#include "tests/apps/command.h"

namespace troupe::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

/// All nodes listen on loopback.
class Nodes : public SmallJob {
 protected:
  Nodes() {
    EXPECT_EQ(troupe({"keygen", path("key")}), 0);
    zmq::socket_t socket(context, zmq::socket_type::pull);
    socket.bind("tcp://127.0.0.1:*");
    address = socket.get(zmq::sockopt::last_endpoint).substr(std::strlen("tcp://"));
  }

  Words node(const std::string& role, const Words& options = {}) const {
    Words words = arguments("out", options);
    words[0] = "node";
    words.insert(words.end(), {"--role", role, "--coordinator", address});
    words.append_range(security);
    return words;
  }
  Command& start(const std::string& role, const Words& options = {}) {
    return running.emplace_back(node(role, options));
  }

  void expect_all_to_end_with(int status) {
    for (Command& command : running) EXPECT_EQ(command.finish(), status) << command.output();
    running.clear();
  }

  json status() {
    EXPECT_EQ(troupe({"status", "--coordinator", address, "--key", path("key"), "--json"}), 0)
        << said;
    return json::parse(said);
  }

  const Words endless{"cluster.shards=1", "train.epochs=1000000", "eval.every=3",
                      "checkpoint.every_seconds=0.3"};
  zmq::context_t context;
  std::string address;
  Words security{"--key", path("key")};
  std::list<Command> running;
};

TEST_F(Nodes, StartInAnyOrderAndGiveTheModelOfOneMachine) {
  const Words options{"cluster.shards=2"};
  const json alone = summary_of(options);
  for (const Words& roles : {Words{"worker", "shard", "worker", "shard", "coordinator"},
                             {"coordinator", "shard", "shard", "worker", "worker"}}) {
    std::filesystem::remove_all(path("out"));
    for (const std::string& role : roles) start(role, options);
    expect_all_to_end_with(0);
    EXPECT_EQ(summary("out")["model_digest"], alone["model_digest"]);
  }
  EXPECT_EQ(troupe(node("worker", options)), 0);
  EXPECT_THAT(said, HasSubstr("the job has already finished"));
}

TEST_F(Nodes, RefuseAKeyThatTheGroupCanRead) {
  std::filesystem::permissions(path("key"), std::filesystem::perms::group_read,
                               std::filesystem::perm_options::add);
  EXPECT_EQ(troupe(node("worker")), 2);
  EXPECT_THAT(said, HasSubstr("chmod 600"));
}

TEST_F(Nodes, WaitBehindAForwarderThatHasNoServerYet) {
  zmq::socket_t forwarder(context, zmq::socket_type::stream);
  forwarder.set(zmq::sockopt::rcvtimeo, 100);
  forwarder.set(zmq::sockopt::linger, 0);
  forwarder.bind("tcp://127.0.0.1:*");
  address = forwarder.get(zmq::sockopt::last_endpoint).substr(std::strlen("tcp://"));
  const std::jthread closer([&](const std::stop_token& stop) {
    for (zmq::multipart_t message; !stop.stop_requested();) {
      // An empty frame closes the connection, which may be gone already.
      if (message.recv(forwarder) && zmq_send(forwarder.handle(), message[0].data(),
                                              message[0].size(), ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0)
        zmq_send(forwarder.handle(), "", 0, ZMQ_DONTWAIT);
    }
  });
  EXPECT_EQ(troupe(node("worker", {"cluster.timeout_seconds=4"})), 3);
  EXPECT_THAT(said, HasSubstr("no coordinator answers"));
}

TEST_F(Nodes, TellTheCoordinatorOfTheirHosts) {
  Command& coordinator = start("coordinator", endless);
  for (const char* role : {"shard", "worker"}) start(role, endless);
  for (const char* name : {"shard-0", "worker-0"}) {
    while (!exists(path("out/nodes") / name / "usage.jsonl")) coordinator.wait_for("accuracy");
  }
  kill(coordinator.pid(), SIGTERM);
  expect_all_to_end_with(128 + SIGTERM);
  const json worker = json::parse(read_text(path("out/nodes/worker-0/metadata.json")));
  EXPECT_EQ(worker["state"], "killed");
  EXPECT_THAT(worker["args"].get<Words>(), ::testing::Contains("worker"));
}

TEST_F(Nodes, NeedAKeyOfTheirOwnerUnlessTheyAreInsecure) {
  EXPECT_EQ(std::filesystem::status(path("key")).permissions(), std::filesystem::perms(0600));
  EXPECT_EQ(troupe({"keygen", path("key")}), 2);
  std::filesystem::permissions(path("key"), std::filesystem::perms(0644));
  EXPECT_EQ(troupe(node("worker")), 2);
  EXPECT_THAT(said, HasSubstr("chmod 600"));
  security = {};
  EXPECT_EQ(troupe(node("coordinator")), 2);
  EXPECT_THAT(said, HasSubstr("--insecure"));
  security = {"--insecure"};
  Command& coordinator = start("coordinator");
  for (const char* role : {"shard", "worker", "worker"}) start(role);
  coordinator.wait_for("waiting for 1 of the 2 shards");
  start("shard");
  expect_all_to_end_with(0);
}

TEST_F(Nodes, RefuseStrangersWhileTrainingGoesOn) {
  Command& coordinator = start("coordinator", endless);
  for (const char* role : {"shard", "worker", "worker"}) start(role, endless);
  coordinator.wait_for("epoch 3:");
  const auto expect_refusal = [&](const Words& words, const char* message) {
    EXPECT_EQ(troupe(words), 2);
    EXPECT_THAT(said, HasSubstr(message));
  };
  expect_refusal(node("coordinator", endless),
                 ("cannot listen at " + address +
                  ": Address already in use; choose another address with --bind")
                     .c_str());
  expect_refusal(node("worker", {"cluster.shards=1", "train.epochs=2"}),
                 "the coordinator runs another job: its ");
  Words augmented = endless;
  augmented.emplace_back("data.augment.shift=2");
  expect_refusal(node("worker", augmented), "its data.augment.shift is");
  const ScratchFolder other;
  write_quarters(other, 100);
  Words other_data = endless;
  other_data.push_back("data.dir=" + (other.path() / "data").string());
  expect_refusal(node("worker", other_data), "its training set is");
  ASSERT_EQ(troupe({"keygen", path("other.key")}), 0);
  security = {"--key", path("other.key")};
  expect_refusal(node("worker", endless), "refuses this key");
  security = {"--insecure"};
  expect_refusal(node("worker", endless), "refuses a node without a key");

  const std::string secret = read_text(path("key")).substr(0, 40);
  std::array<char, 41> server_key{};
  zmq_curve_public(server_key.data(), secret.c_str());
  const auto client_with = [&](const std::string& own_secret) {
    std::array<char, 41> own{};
    zmq_curve_public(own.data(), own_secret.c_str());
    zmq::socket_t socket(context, zmq::socket_type::dealer);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::rcvtimeo, 60'000);
    socket.set(zmq::sockopt::curve_serverkey, server_key.data());
    socket.set(zmq::sockopt::curve_publickey, own.data());
    socket.set(zmq::sockopt::curve_secretkey, own_secret);
    return socket;
  };
  // Knowing the public half is not enough.
  zmq::socket_t stranger = client_with(read_text(path("other.key")).substr(0, 40));
  zmq_socket_monitor(stranger.handle(), "inproc://stranger",
                     ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
  zmq::socket_t events(context, zmq::socket_type::pair);
  events.set(zmq::sockopt::rcvtimeo, 60'000);
  events.connect("inproc://stranger");
  stranger.connect("tcp://" + address);
  EXPECT_EQ(*zmq::multipart_t(events).at(0).data<uint16_t>(), ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);

  const auto peak_kilobytes = [&] {
    const std::string text =
        (std::ostringstream()
         << std::ifstream("/proc/" + std::to_string(coordinator.pid()) + "/status").rdbuf())
            .str();
    return std::stol(text.substr(text.find("VmHWM:") + 6));
  };
  const long peak_before = peak_kilobytes();
  std::mt19937 random(1);
  const auto noise = [&](size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  };
  // Without a key: noise, a greeting that is cut off, and a greeting before a frame of a terabyte.
  using namespace std::string_literals;
  const std::string greeting =
      ("\xFF\0\0\0\0\0\0\0\0\x7F\3\0CURVE"s + std::string(64, '\0')).substr(0, 64);
  for (int round = 0; round < 30; ++round) {
    for (const std::string& bytes : {noise(100'000), greeting.substr(0, 2 * round + 1),
                                     greeting + "\6\0\0\1\0\0\0\0\0"s + noise(100'000)}) {
      zmq::socket_t raw(context, zmq::socket_type::stream);
      raw.set(zmq::sockopt::linger, 100);
      raw.connect("tcp://" + address);
      const zmq::multipart_t connected(raw);
      zmq::send_multipart(
          raw, std::array{zmq::buffer(connected[0].to_string_view()), zmq::buffer(bytes)});
    }
  }
  // With the key: random frames, and then a question that is still answered.
  zmq::socket_t insider = client_with(secret);
  insider.connect("tcp://" + address);
  for (int round = 0; round < 500; ++round) {
    zmq::multipart_t message;
    for (size_t parts = 1 + random() % 4; parts > 0; --parts)
      message.addstr(noise(random() % 2 == 0 ? 8 : random() % 100'000));
    message.send(insider);
  }
  zmq::send_multipart(insider,
                      std::array{zmq::str_buffer("?"), zmq::str_buffer(R"({"protocol": 0})")});
  EXPECT_EQ(json::parse(zmq::multipart_t(insider).at(0).to_string())["state"], "running");
  EXPECT_LT(peak_kilobytes(), peak_before + 20'000);

  const json now = status();
  EXPECT_EQ(now["nodes"].size(), 3);
  coordinator.wait_for(
      "epoch " + std::to_string(now["progress"]["epochs_done"].get<int>() / 3 * 3 + 30) + ":");
  for (const Command& command : running) kill(command.pid(), SIGTERM);
  for (Command& command : running) {
    EXPECT_EQ(command.finish(), 128 + SIGTERM) << command.output();
    EXPECT_THAT(command.output(), ::testing::Not(HasSubstr(secret)));
  }
  EXPECT_EQ(summary("out")["state"], "interrupted");
}

TEST_F(Nodes, ComeBackAtOtherAddressesAndLoseNothing) {
  const auto replace = [&](Command*& command, const std::string& role) {
    kill(command->pid(), SIGKILL);
    running.remove_if([&](const Command& one) { return &one == command; });
    command = &start(role, endless);
  };
  Command* coordinator = &start("coordinator", endless);
  Command* shard = &start("shard", endless);
  Command* worker = &start("worker", endless);
  start("worker", endless);
  coordinator->wait_for("epoch 3:");
  replace(worker, "worker");
  replace(shard, "shard");
  coordinator->wait_for("shard 0 was restarted");
  coordinator->wait_for("epoch ");
  replace(coordinator, "coordinator");
  coordinator->wait_for(": accuracy");
  kill(coordinator->pid(), SIGINT);
  EXPECT_EQ(coordinator->finish(), 128 + SIGINT);
  running.pop_back();
  expect_all_to_end_with(128 + SIGINT);

  const json stopped = summary("out");
  const int samples = stopped["samples"];
  const std::string batches = std::to_string(samples / 250 * 16 + samples % 250 / 16);
  EXPECT_EQ(stopped["model_digest"], summary_of({"train.epochs=1000000", "eval.every=end",
                                                 "train.max_batches=" + batches})["model_digest"]);
}

TEST_F(Nodes, KeepAMistypedPasswordOutOfTheirMessages) {
  for (const char* setting : {"data_stores=[{type: mount_cos, connection: {password:HUSH}}]",
                              "data_stores=[{type: mount_cos, connection: {password: a,HUSH}}]",
                              "data_stores.0.connection.password HUSH=="}) {
    EXPECT_EQ(troupe(node("worker", {setting})), 2);
    EXPECT_THAT(said, ::testing::AllOf(HasSubstr("password"), ::testing::Not(HasSubstr("HUSH"))));
  }
}

TEST_F(Nodes, ReportAtTheStartAFolderThatIsNotShared) {
  Words shard = node("shard");
  shard[3] = path("elsewhere");
  running.emplace_back(shard);
  Command& coordinator = start("coordinator");
  coordinator.wait_for("--out must be a folder that the coordinator and the shards share");
  expect_all_to_end_with(2);
}

}  // namespace
}  // namespace troupe::testing
