#include "runtime/core/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "runtime/core/environment.h"
#include "runtime/core/error.h"
#include "runtime/core/fresh_id.h"

namespace troupe {

File::File(std::filesystem::path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  checked(descriptor_, "open");
}

File::~File() { close(descriptor_); }

ssize_t File::checked(ssize_t result, std::string_view action) const {
  if (result >= 0) return result;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", action, path_.string()));
}

size_t File::size() const { return checked(lseek(descriptor_, 0, SEEK_END), "measure"); }

void File::read(size_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const size_t count = checked(pread(descriptor_, bytes.data(), bytes.size(), offset), "read");
    if (count == 0) {
      throw std::system_error(ENODATA, std::generic_category(), path_.string() + " is cut off");
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void File::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    bytes = bytes.subspan(checked(::write(descriptor_, bytes.data(), bytes.size()), "write"));
  }
}

void File::write_at(size_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const size_t count = checked(pwrite(descriptor_, bytes.data(), bytes.size(), offset), "write");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void File::grow_to(size_t size) const {
  errno = posix_fallocate(descriptor_, 0, size);
  checked(-errno, "write");
}

Buffer File::map(Access access) const {
  const size_t bytes = size();
  if (bytes == 0) return {};
  const int protection = access == Access::write ? PROT_READ | PROT_WRITE : PROT_READ;
  void* data = mmap(nullptr, bytes, protection, MAP_SHARED, descriptor_, 0);
  checked(data == MAP_FAILED ? -1 : 0, "map");
  return {std::shared_ptr<void>(data, [bytes](void* start) { munmap(start, bytes); }), data, bytes};
}

void File::sync() const { checked(fsync(descriptor_), "sync"); }

File::Lock File::try_lock() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Lock::taken;
  return errno == EWOULDBLOCK ? Lock::busy : Lock::unsupported;
}

BufferedFile::BufferedFile(const std::filesystem::path& path)
    : file_(path, O_RDWR | O_CREAT | O_TRUNC) {}

void BufferedFile::add(std::span<const std::byte> bytes) {
  constexpr size_t kPieceBytes = size_t{256} << 10U;
  if (waiting_.size() + bytes.size() > kPieceBytes) flush();
  if (bytes.size() > kPieceBytes) return file_.write(bytes);
  waiting_.append_range(bytes);
}

const File& BufferedFile::flush() {
  file_.write(waiting_);
  waiting_.clear();
  return file_;
}

std::filesystem::path make_draft_path(const std::filesystem::path& path) {
  return fmt::format("{}.{:016x}.draft", path.string(), fresh_id());
}

bool is_path_taken(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

void require_new_path(const std::filesystem::path& path, std::string_view option) {
  if (is_path_taken(path)) throw InputError("{} exists; choose another {}", path.string(), option);
}

DraftFile::DraftFile(std::filesystem::path path)
    : path_(std::move(path)), draft_(make_draft_path(path_)), file_(draft_) {}

DraftFile::~DraftFile() {
  std::error_code ignored;
  if (!draft_.empty()) std::filesystem::remove(draft_, ignored);
}

void DraftFile::commit() {
  file_.flush().sync();
  std::filesystem::rename(draft_, path_);
  draft_.clear();
  File(std::filesystem::absolute(path_).parent_path(), O_RDONLY).sync();
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  DraftFile file(path);
  file.add(content);
  file.commit();
}

PrivateFolder::PrivateFolder(const std::filesystem::path& parent) {
  std::string name = std::filesystem::absolute(parent) / "troupe-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot make a folder in " + parent.string());
  }
  path_ = name;
}

PrivateFolder::PrivateFolder() try : PrivateFolder(variable("TMPDIR").value_or("/tmp")) {
} catch (const std::system_error& error) {
  throw InputError("{}; set TMPDIR to another", error.what());
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace troupe
