#include "runtime/store/s3_http.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "runtime/store/s3_checksums.h"
#include "runtime/store/s3_credentials.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;

constexpr long kConflict = 409;

/// The regions that servers have named for their buckets, for all clients of this process.
class BucketRegions {
 public:
  std::string get(const std::string& bucket, const std::string& default_region) {
    const std::lock_guard lock(mutex_);
    return regions_.contains(bucket) ? regions_[bucket] : default_region;
  }
  void set(const std::string& bucket, const std::string& region) {
    const std::lock_guard lock(mutex_);
    regions_[bucket] = region;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> regions_;
};

BucketRegions& get_bucket_regions() {
  static BucketRegions regions;
  return regions;
}

bool is_retryable(const HttpResponse& response) {
  const CURLcode result = response.result;
  const bool is_lasting = result == CURLE_PEER_FAILED_VERIFICATION ||
                          result == CURLE_SSL_CACERT_BADFILE || result == CURLE_URL_MALFORMAT ||
                          result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_WRITE_ERROR;
  if (result != CURLE_OK) return !is_lasting;
  const std::string code = response.get_error_field("Code");
  return response.status >= 500 || response.status == 429 || response.status == 408 ||
         response.status == kConflict || code == "RequestTimeout" || code == "BadDigest" ||
         code == "XAmzContentSHA256Mismatch";
}

/// Empty unless `response` says that the request went to the wrong region.
std::string find_named_region(const HttpResponse& response) {
  if (response.status < 301 || response.status > 400) return "";
  std::string region = response.get_header("x-amz-bucket-region");
  if (region.empty()) region = response.get_error_field("Region");
  return is_region_name(region) ? region : "";
}

/// The response to a HEAD has no body that could say so.
bool may_be_expired(const HttpResponse& response) {
  const std::string code = response.get_error_field("Code");
  return code == "ExpiredToken" || code == "TokenRefreshRequired" || code == "InvalidAccessKeyId" ||
         (code.empty() && response.status == 400);
}

}  // namespace

/// libcurl signs the path and the query as they are given.
std::string S3Client::url_of(const Request& request, const std::string& region) const {
  const std::string& bucket = request.path.bucket;
  std::string url = access_.endpoint + "/" + bucket;
  // Amazon's certificate does not cover a bucket with dots in its name.
  if (access_.endpoint.empty()) {
    url = !bucket.contains('.') ? fmt::format("https://{}.s3.{}.amazonaws.com", bucket, region)
                                : fmt::format("https://s3.{}.amazonaws.com/{}", region, bucket);
  }
  url += "/" + encode_for_url(request.path.key, "/");
  char before = '?';
  for (const auto& [name, value] : request.query)
    url += std::exchange(before, '&') + name + "=" + encode_for_url(value);
  return url;
}

HttpResponse S3Client::send_once(const Request& request) const {
  const S3Credentials credentials = uses_default_credentials_
                                        ? get_default_credentials()
                                        : S3Credentials{access_.access_key, access_.secret};
  const std::string region =
      get_bucket_regions().get(access_.endpoint + "/" + request.path.bucket, access_.region);
  HttpRequest http{request.method, url_of(request, region), request.headers,   request.body,
                   region,         credentials.access_key,  credentials.secret};
  // Without TLS, only the signature protects the payload.
  const bool signs_payload = !request.body.empty() && access_.endpoint.starts_with("http://");
  http.headers.push_back("x-amz-content-sha256: " +
                         (signs_payload ? compute_sha256_hex(request.body) : "UNSIGNED-PAYLOAD"));
  if (request.method == "PUT")
    http.headers.push_back("Content-MD5: " + compute_md5_base64(request.body));
  if (!credentials.token.empty())
    http.headers.push_back("x-amz-security-token: " + credentials.token);
  HttpResponse response = send_http(http);
  // The end of a multipart upload can fail after its status has been sent.
  if (request.method == "POST" && response.status == 200 &&
      !parse_xml(response.body).child("Error").empty())
    response.status = 500;
  return response;
}

HttpResponse S3Client::send(const Request& request) const {
  const Time deadline = SteadyClock().now() + retry_time_;
  bool has_changed_region = false;
  bool has_reloaded = false;
  HttpResponse response = send_once(request);
  for (Duration pause = 50ms;; response = send_once(request)) {
    const std::string region = find_named_region(response);
    if (!region.empty() && !std::exchange(has_changed_region, true)) {
      get_bucket_regions().set(access_.endpoint + "/" + request.path.bucket, region);
    } else if (uses_default_credentials_ && may_be_expired(response) &&
               !std::exchange(has_reloaded, true)) {
      reload_default_credentials();
    } else if (is_retryable(response) && SteadyClock().now() < deadline) {
      std::this_thread::sleep_for(pause / 2 + pause * (std::random_device()() % 512) / 1024);
      pause = std::min<Duration>(2 * pause, 3s);
    } else {
      break;
    }
  }
  if (response.is_ok() || (response.result == CURLE_OK && response.status == kPreconditionFailed))
    return response;
  const std::string failure = fmt::format("cannot {} {}", request.method, request.path.text());
  if (response.status == 404 && response.get_error_field("Code") != "NoSuchBucket")
    throw std::system_error(ENOENT, std::generic_category(), failure);
  if (response.status == 416) throw std::system_error(ENODATA, std::generic_category(), failure);
  throw StoreUnavailable(fmt::format("{} at {}: {}", failure,
                                     access_.endpoint.empty() ? "Amazon S3" : access_.endpoint,
                                     response.describe_failure()),
                         !is_retryable(response));
}

}  // namespace troupe
