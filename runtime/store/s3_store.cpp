#include <algorithm>

#include "runtime/store/s3_client.h"

namespace troupe {
namespace {

/// An object appears whole or not at all, and lasts once it is written.
class S3Store final : public Store {
 public:
  S3Store(S3Client client, S3Path folder)
      : client_(std::move(client)), folder_(std::move(folder)) {}

  std::vector<std::string> list() const override {
    const S3Path prefix = folder_ / "";
    std::vector<std::string> names;
    for (const S3Client::Object& object : client_.list(prefix)) {
      const std::string name = object.key.substr(prefix.key.size());
      if (!name.empty() && !name.contains('/')) names.push_back(name);
    }
    std::ranges::sort(names);
    return names;
  }

  size_t size(const std::string& name) const override { return client_.size(folder_ / name); }
  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    client_.read(folder_ / name, offset, bytes);
  }
  void write(const std::string& name, std::span<const Buffer> parts) override {
    client_.write(folder_ / name, parts);
  }
  void sync(const std::string& /*name*/) override {}
  void publish(const std::string& name, const Buffer& content) override {
    write(name, {&content, 1});
  }
  bool claim(const std::string& name) override { return client_.create(folder_ / name); }
  void remove(const std::string& name) override { client_.remove(folder_ / name); }

 private:
  S3Client client_;
  S3Path folder_;
};

}  // namespace

std::shared_ptr<Store> open_s3_store(S3Client client, S3Path folder) {
  return std::make_shared<S3Store>(std::move(client), std::move(folder));
}

}  // namespace troupe
