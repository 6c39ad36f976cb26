#include "runtime/records/cache.h"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <regex>

#include "runtime/core/checksum.h"
#include "runtime/core/environment.h"
#include "runtime/records/array_folder.h"
#include "runtime/store/store.h"
#include "runtime/text/input_files.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days kLongestUnused{7};

std::string hash_of(const std::string& text) {
  return fmt::format("{:016x}", checksum(std::as_bytes(std::span(text))));
}

constexpr const char* kDirectoryName = "troupe-prepared";
/// Holds the checksum of an entry's other files.
constexpr const char* kSealName = ".seal";

std::string compute_seal(const fs::path& entry) {
  Paths files;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(entry)) {
    if (file.is_regular_file() && file.path() != entry / kSealName) files.push_back(file);
  }
  std::ranges::sort(files);
  return fmt::format("{:016x}", compute_checksum_of_files(files));
}

bool is_intact(const fs::path& entry) try {
  std::string seal;
  return std::ifstream(entry / kSealName) >> seal && seal == compute_seal(entry);
} catch (const std::system_error&) {
  return false;
}

/// In one step, so that nobody finds half of it. A job that still uses it has its files mapped, and
/// loses nothing.
void remove_entry(const fs::path& entry) {
  const PrivateFolder trash(entry.parent_path());
  std::error_code ignored;
  fs::rename(entry, trash.path(), ignored);
}

void remove_outdated(const fs::path& kept, const std::string& prefix) {
  // An entry, or the PrivateFolder of a build that was killed. Anything else is the user's.
  static const std::regex kOwnName("[0-9a-f]{16}-[0-9a-f]{16}|troupe-[0-9A-Za-z]{6}");
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(kept.parent_path())) {
    const std::string name = entry.filename();
    const bool is_unused =
        fs::last_write_time(entry, ignored) < fs::file_time_type::clock::now() - kLongestUnused;
    if (entry != kept && (is_unused || name.starts_with(prefix)) &&
        std::regex_match(name, kOwnName))
      remove_entry(entry);
  }
}

}  // namespace

Cache Cache::of_user() {
  if (const auto folder = variable("XDG_CACHE_HOME")) return {*folder};
  if (const auto home = variable("HOME")) return {*home + "/.cache"};
  throw InputError("HOME is not set; name a folder for the prepared data in data.cache");
}

std::optional<std::string> Cache::find_name_in_entry(const fs::path& file) {
  const auto directory = std::find(file.begin(), file.end(), kDirectoryName);
  if (std::distance(directory, file.end()) < 3) return {};
  return std::accumulate(std::next(directory, 2), file.end(), fs::path(), std::divides());
}

fs::path Cache::folder_for(const std::string& settings, const std::string& stamp,
                           const std::function<void(const fs::path&)>& build) const try {
  const std::string prefix = hash_of(settings) + "-";
  fs::path folder = root / kDirectoryName / (prefix + hash_of(stamp));
  std::error_code error;
  const auto is_usable = [&] { return is_lasting ? is_intact(folder) : fs::exists(folder); };
  if (is_usable()) {
    fs::last_write_time(folder, fs::file_time_type::clock::now(), error);
    return folder;
  }
  fs::create_directories(folder.parent_path());
  remove_outdated(folder, prefix);
  const PrivateFolder draft(folder.parent_path());
  build(draft.path());
  if (is_lasting) {
    replace_file(draft.path() / kSealName, compute_seal(draft.path()));
    sync_folder(draft.path());
  }
  if (fs::exists(folder) && !is_usable()) remove_entry(folder);
  fs::rename(draft.path(), folder, error);
  // Another process may have been quicker.
  if (!fs::exists(folder)) throw std::system_error(error);
  return folder;
} catch (const StoreUnavailable&) {
  throw;
} catch (const std::system_error& error) {
  throw InputError("cannot keep the prepared data in {}: {}; name another folder in {}",
                   root.string(), error.code().message(), is_lasting ? "data.cache" : "TMPDIR");
}

}  // namespace troupe
