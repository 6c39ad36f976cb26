#pragma once

#include <memory>
#include <string>

#pragma GCC visibility push(default)

namespace troupe {

/// The keys that a job file gives one of your extensions. A value of the wrong type, or a key that
/// is never asked for, is refused with its line. Any thread may read it.
class Settings {
 public:
  Settings();

  int get(const std::string& key, int usual) const;
  double get(const std::string& key, double usual) const;
  bool get(const std::string& key, bool usual) const;
  /// A key that is `path`, `file` or `dir`, or ends in one of those after `_`, gives an absolute
  /// path.
  std::string get(const std::string& key, const char* usual) const;

  struct State;
  explicit Settings(std::shared_ptr<State> state) : state_(std::move(state)) {}
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace troupe

#pragma GCC visibility pop
