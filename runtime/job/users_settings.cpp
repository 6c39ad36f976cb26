#include "runtime/job/users_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <mutex>
#include <set>

namespace troupe {

struct Settings::State {
  Document entries{.kind = Document::Kind::map};
  std::string path;
  std::mutex mutex;
  std::set<std::string> asked;

  Setting all() { return {&entries, path, entries.origin}; }
  Setting ask(const std::string& key) {
    const std::lock_guard lock(mutex);
    asked.insert(key);
    return all()[key];
  }
};

Settings::Settings() : state_(std::make_shared<State>()) {}

int Settings::get(const std::string& key, int usual) const {
  const Setting setting = state_->ask(key);
  const double number = setting.is_given() ? setting.number({INT_MIN, INT_MAX}) : usual;
  if (number != std::floor(number)) setting.refuse("must be a whole number");
  return static_cast<int>(number);
}

double Settings::get(const std::string& key, double usual) const {
  state_->ask(key).read(usual, {-1e308, 1e308});
  return usual;
}

bool Settings::get(const std::string& key, bool usual) const {
  state_->ask(key).read(usual);
  return usual;
}

std::string Settings::get(const std::string& key, const char* usual) const {
  const Setting setting = state_->ask(key);
  return setting.is_given() ? setting.text() : usual;
}

Settings settings_in(const Setting& in, const Names& own_keys) {
  Settings settings;
  settings.state().path = in.path();
  for (const Setting& entry : in.entries()) {
    if (std::ranges::contains(own_keys, entry.key())) continue;
    // The resolved job must mean the same from any folder.
    const std::string last_word = entry.key().substr(entry.key().rfind('_') + 1);
    if (std::filesystem::path path;
        last_word == "path" || last_word == "file" || last_word == "dir")
      entry.read(path);
    settings.state().entries.children.push_back(
        {Document::Kind::scalar, entry.key(), entry.text(), {}, entry.origin()});
  }
  return settings;
}

std::string text_of(const Settings& settings) {
  std::set<std::string> entries;
  for (const Document& entry : settings.state().entries.children)
    entries.insert(entry.key + "=" + entry.text);
  return entries.empty() ? "" : fmt::format("{{{}}}", fmt::join(entries, ", "));
}

void require_all_asked(const Settings& settings) {
  Settings::State& state = settings.state();
  const std::lock_guard lock(state.mutex);
  state.all().allow({state.asked.begin(), state.asked.end()});
}

}  // namespace troupe
