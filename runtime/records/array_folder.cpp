#include "runtime/records/array_folder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/text/input_files.h"

namespace troupe {
namespace {

constexpr const char* kChecksum = "checksum";

}  // namespace

void ArrayFolder::write_text(const std::string& name, std::string_view text) const {
  NpyWriter out = writer<uint8_t>(name);
  out.add(std::span(text));
  out.finish();
}

void ArrayFolder::remove(const std::string& name) const { std::filesystem::remove(file(name)); }

std::string_view ArrayFolder::read_text(const std::string& name) {
  const std::span bytes = read<uint8_t>(name);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void ArrayFolder::forget() const {
  for (const Buffer& array : mapped_) forget_pages(array.as<std::byte>());
}

uint64_t ArrayFolder::checksum_of_arrays() const {
  Paths arrays = find_files({path_});
  std::erase_if(arrays, [&](const std::filesystem::path& array) {
    return array == file(kChecksum) || array.extension() != ".npy";
  });
  return compute_checksum_of_files(arrays);
}

void ArrayFolder::seal() const { write(kChecksum, std::vector{checksum_of_arrays()}); }

uint64_t ArrayFolder::verify() const {
  const uint64_t sum = checksum_of_arrays();
  if (!std::ranges::equal(ArrayFolder(path_).read<uint64_t>(kChecksum), std::array{sum}))
    throw InputError("{} is damaged: it fails its checksum", path_.string());
  return sum;
}

uint64_t compute_checksum_of_files(std::span<const std::filesystem::path> files) {
  RunningChecksum sum;
  std::vector<std::byte> piece(size_t{1} << 18U);
  for (const std::filesystem::path& path : files) {
    const File file(path, O_RDONLY);
    for (size_t offset = 0, size = file.size(); offset < size; offset += piece.size()) {
      const std::span bytes = std::span(piece).first(std::min(piece.size(), size - offset));
      file.read(offset, bytes);
      sum.add(bytes);
    }
  }
  return sum.value();
}

void forget_pages(std::span<const std::byte> mapped) {
  if (mapped.empty()) return;
  const size_t before = reinterpret_cast<uintptr_t>(mapped.data()) % sysconf(_SC_PAGE_SIZE);
  madvise(const_cast<std::byte*>(mapped.data()) - before, before + mapped.size(), MADV_DONTNEED);
}

void sync_folder(const std::filesystem::path& folder) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
    File(entry, O_RDONLY).sync();
  File(folder, O_RDONLY).sync();
}

}  // namespace troupe
