#include "runtime/store/local_store.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/core/file.h"

namespace troupe {
namespace {

class LocalStore final : public Store {
 public:
  explicit LocalStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::vector<std::string> list() const override {
    std::vector<std::string> names;
    if (!std::filesystem::exists(folder_)) return names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
  }

  size_t size(const std::string& name) const override {
    return File(folder_ / name, O_RDONLY).size();
  }

  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    File(folder_ / name, O_RDONLY).read(offset, bytes);
  }

  void write(const std::string& name, std::span<const Buffer> parts) override {
    const File file(folder_ / name, O_WRONLY | O_CREAT | O_TRUNC);
    for (const Buffer& part : parts) file.write(part.as<std::byte>());
  }

  void sync(const std::string& name) override {
    File(folder_ / name, O_RDONLY).sync();
    File(folder_, O_RDONLY).sync();
  }

  void publish(const std::string& name, const Buffer& content) override {
    replace_file(folder_ / name, {content.as<char>().data(), content.size()});
  }

  bool claim(const std::string& name) override {
    if (std::filesystem::create_directories(folder_)) File(folder_ / "..", O_RDONLY).sync();
    try {
      const File created(folder_ / name, O_WRONLY | O_CREAT | O_EXCL);
    } catch (const std::system_error& error) {
      if (error.code() == std::errc::file_exists) return false;
      throw;
    }
    sync(name);
    return true;
  }

  void remove(const std::string& name) override { std::filesystem::remove(folder_ / name); }

 private:
  std::filesystem::path folder_;
};

}  // namespace

std::shared_ptr<Store> open_local_store(std::filesystem::path folder) {
  return std::make_shared<LocalStore>(std::move(folder));
}

}  // namespace troupe
