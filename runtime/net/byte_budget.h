#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

namespace troupe {

/// Bounds a queue in bytes. Whatever their size, a few messages always fit: the protocol never has
/// more than that under way between two nodes, unless it is repeating itself.
class ByteBudget {
  struct Account;

 public:
  static constexpr size_t kAlwaysAdmitted = 3;

  /// Holds a message's bytes until it is destroyed, on any thread.
  class Ticket {
   public:
    Ticket() = default;
    Ticket(Ticket&&) noexcept = default;
    Ticket& operator=(Ticket&& other) noexcept;
    ~Ticket();

   private:
    friend ByteBudget;
    Ticket(std::shared_ptr<Account> account, size_t bytes);

    std::shared_ptr<Account> account_;
    size_t bytes_ = 0;
  };

  explicit ByteBudget(size_t limit_bytes);

  std::optional<Ticket> try_take(size_t bytes);
  /// Waits for room. Gives nothing if it is stopped first.
  std::optional<Ticket> take(size_t bytes, const std::stop_token& stop);

 private:
  std::shared_ptr<Account> account_;
};

}  // namespace troupe
