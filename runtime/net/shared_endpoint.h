#pragma once

#include <mutex>

#include "runtime/net/endpoint.h"

namespace troupe {

/// Keeps an endpoint listening before and after the node that uses it. Packets that come while
/// there is none are dropped.
class SharedEndpoint {
 public:
  explicit SharedEndpoint(std::unique_ptr<Endpoint> endpoint) : endpoint_(std::move(endpoint)) {
    endpoint_->listen([this](std::shared_ptr<Packet> packet) {
      const std::lock_guard lock(mutex_);
      if (receiver_) receiver_(std::move(packet));
    });
  }

  /// One at a time. It must not outlive this object.
  std::unique_ptr<Endpoint> lend() { return std::make_unique<Loan>(*this); }

 private:
  class Loan final : public Endpoint {
   public:
    explicit Loan(SharedEndpoint& owner) : owner_(owner) {}
    ~Loan() override { listen(nullptr); }

    const Address& address() const override { return owner_.endpoint_->address(); }
    void listen(Receiver receiver) override {
      const std::lock_guard lock(owner_.mutex_);
      std::swap(owner_.receiver_, receiver);
    }
    void send(const Address& to, Packet packet) override {
      owner_.endpoint_->send(to, std::move(packet));
    }
    void disconnect(const Address& peer) override { owner_.endpoint_->disconnect(peer); }

   private:
    SharedEndpoint& owner_;
  };

  std::mutex mutex_;
  Endpoint::Receiver receiver_;
  std::unique_ptr<Endpoint> endpoint_;
};

}  // namespace troupe
