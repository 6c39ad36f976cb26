#pragma once

#include <troupe/data.h>

#include <chrono>
#include <coroutine>
#include <exception>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#pragma GCC visibility push(default)

// Writing the training step yourself, against the shards, with no graph.
namespace troupe {

/// A dense array on the shards.
struct Variable {
  uint32_t index = 0;
};

/// A table on the shards, with a row for any 64-bit id.
struct Embedding {
  uint32_t index = 0;
};

/// Declares what a step learns. First values are uniform within `spread` of zero.
class Declarations {
 public:
  virtual ~Declarations() = default;

  virtual Variable variable(const std::string& name, size_t size, float spread = 0) = 0;
  virtual Embedding embedding(const std::string& name, uint32_t width, float spread = 0) = 0;
};

struct Batch {
  std::vector<Sample> samples;
  bool is_training = true;  ///< Else it is part of an evaluation, and its pushes are dropped.
  uint64_t seed = 0;        ///< For the step's random numbers: the same whenever this batch is.
};

/// Thrown by `co_await`. The step may catch it and go on; otherwise it ends the job.
class DeadlineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Numbers on their way from the shards. `co_await` gives them, once.
class Pending {
 public:
  struct State;
  explicit Pending(std::shared_ptr<State> state) : state_(std::move(state)) {}

  bool await_ready() const;
  void await_suspend(std::coroutine_handle<> waiter) const;
  std::vector<float> await_resume() const;

 private:
  std::shared_ptr<State> state_;
};

/// A step's line to the shards. Pulls that are made before one is awaited share a round trip.
class Client {
 public:
  using Deadline = std::chrono::milliseconds;

  virtual ~Client() = default;

  /// These values come with the batch, so they are never late.
  virtual Pending pull(Variable variable) = 0;
  /// The ids' rows, one after another. Without a deadline, that of the job's cluster applies.
  virtual Pending pull(Embedding table, std::span<const uint64_t> ids,
                       Deadline deadline = Deadline::max()) = 0;

  /// Add to the gradient of the batch's summed loss. All of it leaves when the step returns.
  virtual void push(Variable variable, std::span<const float> gradient) = 0;
  virtual void push(Embedding table, std::span<const uint64_t> ids,
                    std::span<const float> gradient) = 0;

  /// Gives the job's `eval.metrics` what the model says of a sample. In training it does nothing.
  virtual void predict(const Sample& sample, std::span<const float> scores) = 0;
};

/// The result of a coroutine that ends with `co_return` of a number. One may `co_await` another.
class [[nodiscard]] Async {
 public:
  struct promise_type {
    struct Return : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> done) noexcept {
        return done.promise().caller;
      }
    };

    Async get_return_object() { return Async(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    Return final_suspend() noexcept { return {}; }
    void return_value(double number) { result = number; }
    void unhandled_exception() { error = std::current_exception(); }

    double result = 0;
    std::exception_ptr error;
    std::coroutine_handle<> caller = std::noop_coroutine();
  };

  Async(Async&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Async() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return handle_.done(); }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) const {
    handle_.promise().caller = caller;
    return handle_;
  }
  double await_resume() const {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().result;
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Async(Handle handle) : handle_(handle) {}

  Handle handle_;
};

/// Returns the sum of the batch's losses. It is called for each batch, and again if that work is
/// lost or refused, so it should depend only on its arguments. It may be dropped at any `co_await`,
/// and must not block. Each worker has a copy of its own, which may have several calls suspended.
using StepFunction = std::function<Async(Client& client, const Batch& batch)>;

}  // namespace troupe

#pragma GCC visibility pop
