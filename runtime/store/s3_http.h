#pragma once

#include "runtime/store/http.h"
#include "runtime/store/s3_client.h"

// What S3Client sends.
namespace troupe {

inline constexpr long kPreconditionFailed = 412;

/// A region becomes part of a host name, where any other character could name another host.
inline bool is_region_name(std::string_view region) {
  return region.find_first_not_of(
             "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_") == region.npos;
}

struct S3Client::Request {
  std::string method;
  S3Path path;
  std::map<std::string, std::string> query;
  std::vector<std::string> headers;
  std::vector<Buffer> body;
};

}  // namespace troupe
