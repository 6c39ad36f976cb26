#pragma once

#include <functional>
#include <string>
#include <system_error>

namespace troupe {

/// Runs on the node that asked for an errand, once the errand is done.
using Sequel = std::function<void()>;
using Errand = std::function<Sequel()>;

/// Does a node's file work in the background, one errand after another.
class Clerk {
 public:
  explicit Clerk(std::function<void(Errand)> post) : post_(std::move(post)) {}

  /// `work` runs on another thread, and may outlive the node. Its result goes to `done`, or the
  /// message of a file error to `failed`. Any other exception is thrown again on the node.
  template <class Work, class Done, class Failed>
  void run(const Work& work, const Done& done, const Failed& failed) const {
    post_([work, done, failed]() -> Sequel {
      try {
        return [done, result = work()] { done(result); };
      } catch (const std::system_error& error) {
        return [failed, message = std::string(error.what())] { failed(message); };
      }
    });
  }

 private:
  std::function<void(Errand)> post_;
};

}  // namespace troupe
