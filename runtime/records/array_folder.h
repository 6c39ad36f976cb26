#pragma once

#include "runtime/core/error.h"
#include "runtime/text/npy.h"

namespace troupe {

/// A folder of flat arrays, each an NPY file. Reading maps them, so they may exceed the memory.
class ArrayFolder {
 public:
  explicit ArrayFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }

  template <class T>
  NpyWriter writer(const std::string& name) const {
    return {file(name), npy_type<T>()};
  }
  template <class T>
  void write(const std::string& name, const std::vector<T>& elements) const {
    NpyWriter out = writer<T>(name);
    out.add(std::span(elements));
    out.finish();
  }
  void write_text(const std::string& name, std::string_view text) const;
  void remove(const std::string& name) const;

  /// What these return lasts as long as this object, or a copy made afterward.
  template <class T>
  std::span<const T> read(const std::string& name) {
    const NpyArray array(file(name));
    if (array.type() != npy_type<T>()) throw InputError("{} is damaged", file(name).string());
    return mapped_.emplace_back(array.body()).as<const T>();
  }
  std::string_view read_text(const std::string& name);

  /// Calls `forget_pages` for all that was read.
  void forget() const;

  /// Notes a checksum of all arrays.
  void seal() const;
  /// Returns that checksum. Throws InputError if the arrays no longer have it.
  uint64_t verify() const;

 private:
  std::filesystem::path file(const std::string& name) const { return path_ / (name + ".npy"); }
  uint64_t checksum_of_arrays() const;

  std::filesystem::path path_;
  std::vector<Buffer> mapped_;
};

/// The checksum of the concatenated contents of `files`.
uint64_t compute_checksum_of_files(std::span<const std::filesystem::path> files);

/// Takes the pages of a mapped array out of this process's memory. They come back when touched.
void forget_pages(std::span<const std::byte> mapped);

/// Makes sure that a folder, and all that is in it, outlasts a power failure.
void sync_folder(const std::filesystem::path& folder);

}  // namespace troupe
