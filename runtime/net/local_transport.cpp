#include "runtime/net/local_transport.h"

#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace troupe {
namespace {

class Mailbox {
 public:
  explicit Mailbox(size_t bytes) : budget_(bytes) {}

  void put(std::shared_ptr<Packet> packet) {
    const std::lock_guard lock(mutex_);
    if (!receiver_) return early_.push_back(std::move(packet));
    // Without room here, the packet goes on counting against its sender.
    if (auto ticket = budget_.try_take(packet->bytes())) packet->ticket = std::move(*ticket);
    receiver_(std::move(packet));
  }

  void listen(Endpoint::Receiver receiver) {
    const std::lock_guard lock(mutex_);
    std::swap(receiver_, receiver);
    for (auto& packet : std::exchange(early_, {})) receiver_(std::move(packet));
  }

 private:
  std::mutex mutex_;
  ByteBudget budget_;
  Endpoint::Receiver receiver_;
  std::vector<std::shared_ptr<Packet>> early_;
};

}  // namespace

class LocalTransport::Mailboxes {
 public:
  explicit Mailboxes(size_t bytes_each) : bytes_each_(bytes_each) {}

  Mailbox& at(const Address& address) {
    const std::lock_guard lock(mutex_);
    return by_address_.try_emplace(address, bytes_each_).first->second;
  }

 private:
  size_t bytes_each_;
  std::mutex mutex_;
  std::map<Address, Mailbox> by_address_;
};

class LocalTransport::LocalEndpoint final : public Endpoint {
 public:
  LocalEndpoint(std::shared_ptr<Mailboxes> mailboxes, Address address)
      : mailboxes_(std::move(mailboxes)), address_(std::move(address)) {}
  ~LocalEndpoint() override {
    listen([](const std::shared_ptr<Packet>& /*dropped*/) {});
  }

  const Address& address() const override { return address_; }
  void listen(Receiver receiver) override { mailboxes_->at(address_).listen(std::move(receiver)); }
  void send(const Address& to, Packet packet) override {
    mailboxes_->at(to).put(std::make_shared<Packet>(std::move(packet)));
  }
  void disconnect(const Address& /*peer*/) override {}

 private:
  std::shared_ptr<Mailboxes> mailboxes_;
  Address address_;
};

LocalTransport::LocalTransport(size_t inbox_bytes)
    : mailboxes_(std::make_shared<Mailboxes>(inbox_bytes)) {}

std::unique_ptr<Endpoint> LocalTransport::open(const Address& address) {
  return std::make_unique<LocalEndpoint>(mailboxes_, address);
}

}  // namespace troupe
