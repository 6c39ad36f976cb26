#pragma once

#include <memory>

#include "runtime/store/http.h"

struct evp_md_ctx_st;

namespace troupe {

std::string compute_md5_base64(std::span<const Buffer> parts);
std::string compute_sha256_hex(std::span<const Buffer> parts);

/// Compares an object's bytes with the checksum that its server gives, if it gives one.
class DownloadCheck {
 public:
  /// `response` answers a request for the whole object.
  explicit DownloadCheck(const HttpResponse& response);

  void add(std::span<const std::byte> bytes);
  /// Call it once, after the last `add`.
  bool is_intact();

 private:
  std::string algorithm_;  ///< Empty if there is nothing to compare with.
  std::string expected_;
  uint64_t crc_ = 0;
  std::shared_ptr<evp_md_ctx_st> digest_;
};

}  // namespace troupe
