#include "runtime/net/byte_budget.h"

namespace troupe {

struct ByteBudget::Account {
  size_t limit_bytes = 0;
  size_t used_bytes = 0;
  size_t messages = 0;
  int waiting = 0;
  std::mutex mutex;
  std::condition_variable freed;

  bool try_add(size_t bytes) {
    if (messages >= kAlwaysAdmitted && used_bytes + bytes > limit_bytes) return false;
    used_bytes += bytes;
    ++messages;
    return true;
  }
};

ByteBudget::Ticket::Ticket(std::shared_ptr<Account> account, size_t bytes)
    : account_(std::move(account)), bytes_(bytes) {}

ByteBudget::Ticket& ByteBudget::Ticket::operator=(Ticket&& other) noexcept {
  std::swap(account_, other.account_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

ByteBudget::Ticket::~Ticket() {
  if (!account_) return;
  const std::lock_guard lock(account_->mutex);
  account_->used_bytes -= bytes_;
  --account_->messages;
  if (account_->waiting > 0) account_->freed.notify_all();
}

ByteBudget::ByteBudget(size_t limit_bytes) : account_(std::make_shared<Account>()) {
  account_->limit_bytes = limit_bytes;
}

std::optional<ByteBudget::Ticket> ByteBudget::try_take(size_t bytes) {
  const std::lock_guard lock(account_->mutex);
  if (!account_->try_add(bytes)) return {};
  return Ticket(account_, bytes);
}

std::optional<ByteBudget::Ticket> ByteBudget::take(size_t bytes, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] {
    const std::lock_guard lock(account_->mutex);
    account_->freed.notify_all();
  });
  std::unique_lock lock(account_->mutex);
  while (!account_->try_add(bytes)) {
    if (stop.stop_requested()) return {};
    ++account_->waiting;
    account_->freed.wait(lock);
    --account_->waiting;
  }
  return Ticket(account_, bytes);
}

}  // namespace troupe
