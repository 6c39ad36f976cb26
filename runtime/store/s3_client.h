#pragma once

#include <functional>
#include <optional>

#include "runtime/core/clock.h"
#include "runtime/store/store.h"

namespace troupe {

/// How to reach a bucket. What is left empty comes from the user's AWS configuration, whose
/// credentials go only to the endpoint that it names itself.
struct S3Access {
  std::string endpoint;
  std::string region;
  std::string access_key;
  std::string secret;
  std::string secret_variable;  ///< Where the secret could have been given, for errors.
};

struct HttpResponse;

struct S3Path {
  std::string bucket;
  std::string key;  ///< Without a slash at either end.

  static bool is_one(std::string_view path) { return path.starts_with("s3://"); }
  /// Throws InputError.
  static S3Path parse(std::string_view url);

  S3Path operator/(const std::string& name) const {
    return {bucket, key.empty() ? name : key + "/" + name};
  }
  std::string text() const { return "s3://" + bucket + "/" + key; }
};

/// Any thread may call it. It tries a request again for about a minute while the server is away or
/// busy, and then throws StoreUnavailable, as it does when access is refused. A missing object is a
/// std::system_error.
class S3Client {
 public:
  struct Object {
    std::string key;
    size_t size = 0;
    std::string etag;
  };

  explicit S3Client(S3Access access);

  /// All whose keys start with that of `prefix`.
  std::vector<Object> list(const S3Path& prefix) const;
  size_t size(const S3Path& path) const;
  void read(const S3Path& path, size_t offset, std::span<std::byte> bytes) const;
  /// Gives `on_chunk` each piece of the object, with its offset. It starts again if they fail the
  /// server's checksum, and throws if the object changes.
  void download(const std::string& bucket, const Object& object,
                const std::function<void(size_t, std::span<const std::byte>)>& on_chunk) const;
  void write(const S3Path& path, std::span<const Buffer> parts) const;
  /// Of all who try to create the object, exactly one is told true.
  bool create(const S3Path& path) const;
  void remove(const S3Path& path) const;

 private:
  struct Request;

  HttpResponse send(const Request& request) const;
  HttpResponse send_once(const Request& request) const;
  /// Throws unless the response has `size` bytes.
  HttpResponse get_bytes(const Request& request, size_t size) const;
  std::string url_of(const Request& request, const std::string& region) const;
  void write_in_parts(const S3Path& path, std::span<const Buffer> parts, size_t size) const;

  S3Access access_;
  bool uses_default_credentials_ = false;
  Duration retry_time_;
};

/// The objects directly under `folder`.
std::shared_ptr<Store> open_s3_store(S3Client client, S3Path folder);

}  // namespace troupe
