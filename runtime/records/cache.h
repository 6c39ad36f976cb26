#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace troupe {

/// Where the result of a pass over data files is kept.
struct Cache {
  std::filesystem::path root;
  bool is_lasting = true;  ///< Else it goes when the job ends, and need not be synced.

  /// Under XDG_CACHE_HOME, or else under HOME. Throws InputError if neither is set.
  static Cache of_user();

  /// The path of `file` relative to the cache entry that holds it; nullopt if it is in none.
  static std::optional<std::string> find_name_in_entry(const std::filesystem::path& file);

  /// The folder for these settings and this state of the files. If there is none yet, or it is
  /// corrupt, `build` is given an empty one to fill, and those of other states or long out of use
  /// are removed.
  std::filesystem::path folder_for(
      const std::string& settings, const std::string& stamp,
      const std::function<void(const std::filesystem::path&)>& build) const;
};

}  // namespace troupe
