#include "runtime/text/input_files.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "runtime/core/error.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

Paths matches_of(const fs::path& pattern) {
  if (std::error_code ignored; fs::exists(pattern, ignored)) return {pattern};
  glob_t found{};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
  Paths matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return matches;
}

void add_files(const fs::path& path, Paths& files) {
  if (fs::is_regular_file(path)) return files.push_back(path);
  if (!fs::is_directory(path))
    throw InputError("{} is neither a file nor a folder; save a pipe's data first", path.string());
  std::set<fs::path> entries;
  for (const fs::path& entry : fs::directory_iterator(path)) {
    const std::string name = entry.filename();
    if (!name.starts_with('.') && !name.starts_with('_')) entries.insert(entry);
  }
  for (const fs::path& entry : entries) add_files(entry, files);
}

}  // namespace

Paths find_files(const Paths& patterns) try {
  Paths files;
  for (const fs::path& pattern : patterns) {
    const size_t before = files.size();
    for (const fs::path& match : matches_of(pattern)) add_files(match, files);
    if (files.size() == before) throw InputError("there is no file at {}", pattern.string());
  }
  std::set<fs::path> seen;
  for (const fs::path& file : files) {
    if (!seen.insert(fs::canonical(file)).second)
      throw InputError("{} is named twice", file.string());
  }
  return files;
} catch (const fs::filesystem_error& error) {
  throw InputError("cannot read {}: {}", error.path1().string(), error.code().message());
}

std::string stamp_of(const Paths& files) {
  std::string stamp;
  for (const fs::path& file : files) {
    struct stat status{};
    stat(file.c_str(), &status);
    // Unlike the modification time, this one cannot be set back.
    stamp += fmt::format("{} {} {}.{}\n", file.string(), status.st_size, status.st_ctim.tv_sec,
                         status.st_ctim.tv_nsec);
  }
  return stamp;
}

Intake::Intake(const Paths& files, Listener listener) : listener_(std::move(listener)) {
  for (const fs::path& file : files) total_bytes_ += fs::file_size(file);
}

void Intake::take(std::span<const std::byte> bytes, size_t stored_bytes) {
  checksum_.add(bytes);
  read_bytes_ += stored_bytes;
  listener_.on_progress(std::min(static_cast<double>(read_bytes_) / total_bytes_, 1.0));
}

}  // namespace troupe
