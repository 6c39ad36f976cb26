#include "runtime/store/s3_client.h"

#include <fmt/format.h>

#include <regex>
#include <set>

#include "runtime/core/arithmetic.h"
#include "runtime/core/environment.h"
#include "runtime/core/error.h"
#include "runtime/core/fresh_id.h"
#include "runtime/core/range.h"
#include "runtime/store/aws_profile.h"
#include "runtime/store/s3_checksums.h"
#include "runtime/store/s3_credentials.h"
#include "runtime/store/s3_http.h"

namespace troupe {
namespace {

constexpr size_t kLeastPartBytes = size_t{32} << 20U;
constexpr size_t kMostParts = 10'000;
constexpr int kMaxDownloadAttempts = 3;
constexpr const char* kUploadTokenHeader = "x-amz-meta-troupe-upload";

std::string normalize_endpoint(std::string endpoint) {
  if (!endpoint.empty() && !endpoint.contains("://")) endpoint.insert(0, "https://");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (endpoint.contains('@')) throw InputError("an S3 endpoint cannot hold a name or a password");
  return endpoint;
}

std::string format_range_header(Range range) {
  return fmt::format("Range: bytes={}-{}", range.first, range.end() - 1);
}

/// These bytes of all the parts together.
std::vector<Buffer> slices(std::span<const Buffer> parts, Range wanted) {
  std::vector<Buffer> found;
  size_t start = 0;
  for (const Buffer& part : parts) {
    if (const Range own = overlap(wanted, {start, part.size()}); own.count > 0)
      found.push_back(part.slice(own.first - start, own.count));
    start += part.size();
  }
  return found;
}

}  // namespace

S3Path S3Path::parse(std::string_view url) {
  static const std::regex bucket_name(R"([\w.-]{1,255})");
  const std::string_view rest = url.substr(std::string_view("s3://").size());
  const size_t slash = std::min(rest.find('/'), rest.size());
  S3Path path{std::string(rest.substr(0, slash)),
              std::string(rest.substr(std::min(slash + 1, rest.size())))};
  if (!std::regex_match(path.bucket, bucket_name))
    throw InputError("an S3 path is written as s3://BUCKET/KEY, with no password in it");
  while (path.key.ends_with('/')) path.key.pop_back();
  return path;
}

S3Client::S3Client(S3Access access)
    : access_(std::move(access)),
      retry_time_(from_seconds(
          std::strtod(variable("TROUPE_S3_RETRY_SECONDS").value_or("60").c_str(), nullptr))) {
  AwsProfile profile = read_aws_profile();
  const auto get_setting = [&](const char* first_variable, const char* second_variable,
                               const char* key) {
    return variable(first_variable).value_or(variable(second_variable).value_or(profile[key]));
  };
  const std::string own_endpoint = normalize_endpoint(
      get_setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL",
                  profile.contains("s3.endpoint_url") ? "s3.endpoint_url" : "endpoint_url"));
  access_.endpoint = access_.endpoint.empty() ? own_endpoint : normalize_endpoint(access_.endpoint);
  if (access_.region.empty())
    access_.region = get_setting("AWS_REGION", "AWS_DEFAULT_REGION", "region");
  if (access_.region.empty()) access_.region = "us-east-1";
  if (!is_region_name(access_.region))
    throw InputError("the S3 region {:?} may have only letters, digits, `-` and `_`",
                     access_.region);
  // A job file is shared, so its endpoint may be anyone's.
  uses_default_credentials_ =
      access_.endpoint == own_endpoint && access_.secret.empty() &&
      (access_.access_key.empty() || access_.access_key == get_default_credentials().access_key);
  if (!uses_default_credentials_ && access_.access_key.empty() != access_.secret.empty()) {
    throw InputError("a data store needs both a user_name and a password; that may be in {}",
                     access_.secret_variable);
  }
}

std::vector<S3Client::Object> S3Client::list(const S3Path& prefix) const {
  Request request{"GET", S3Path{prefix.bucket}, {{"list-type", "2"}, {"prefix", prefix.key}}};
  std::vector<Object> objects;
  std::set sent_queries{request.query};
  for (;;) {
    const pugi::xml_document document = parse_xml(send(request).body);
    const pugi::xml_node page = document.child("ListBucketResult");
    if (page.empty())
      throw StoreUnavailable(fmt::format("{} does not answer as S3 does", access_.endpoint));
    for (const pugi::xml_node entry : page.children("Contents"))
      objects.push_back({entry.child_value("Key"), entry.child("Size").text().as_ullong(),
                         entry.child_value("ETag")});
    const std::string token = page.child_value("NextContinuationToken");
    if (!page.child("IsTruncated").text().as_bool(!token.empty())) return objects;
    // Old Ceph releases truncate a listing without giving a token.
    request.query.erase("continuation-token");
    request.query.erase("start-after");
    if (!token.empty()) {
      request.query["continuation-token"] = token;
    } else if (!objects.empty()) {
      request.query["start-after"] = objects.back().key;
    }
    if (!sent_queries.insert(request.query).second) {
      throw StoreUnavailable(
          fmt::format("the listing of {} is truncated, and the server does not continue it",
                      prefix.text()),
          true);
    }
  }
}

size_t S3Client::size(const S3Path& path) const {
  return std::strtoull(send({"HEAD", path}).get_header("content-length").c_str(), nullptr, 10);
}

HttpResponse S3Client::get_bytes(const Request& request, size_t size) const {
  HttpResponse response = send(request);
  if (response.status == kPreconditionFailed)
    throw StoreUnavailable(request.path.text() + " changed while it was read");
  if (response.body.size() != size)
    throw std::system_error(ENODATA, std::generic_category(), request.path.text() + " is cut off");
  return response;
}

void S3Client::read(const S3Path& path, size_t offset, std::span<std::byte> bytes) const {
  for (size_t index = 0; index * kLeastPartBytes < bytes.size(); ++index) {
    const Range part = part_of({offset, bytes.size()}, index, kLeastPartBytes);
    Request request{"GET", path};
    request.headers = {format_range_header(part)};
    const HttpResponse response = get_bytes(request, part.count);
    std::ranges::copy(std::as_bytes(std::span(response.body)), &bytes[part.first - offset]);
  }
}

/// The response to a range has no checksum, so that of a large object comes from a HEAD.
void S3Client::download(
    const std::string& bucket, const Object& object,
    const std::function<void(size_t, std::span<const std::byte>)>& on_chunk) const {
  const S3Path path{bucket, object.key};
  const bool is_small = object.size <= kLeastPartBytes;
  const auto make_request = [&](const char* method, const std::string& header) {
    Request request{method, path};
    request.headers = {header};
    if (!object.etag.empty()) request.headers.push_back("If-Match: " + object.etag);
    return request;
  };
  const Request whole = make_request(is_small ? "GET" : "HEAD", "x-amz-checksum-mode: ENABLED");
  for (int attempt = 0; attempt < kMaxDownloadAttempts; ++attempt) {
    HttpResponse response = get_bytes(whole, is_small ? object.size : 0);
    DownloadCheck check(response);
    for (size_t index = 0; index * kLeastPartBytes < object.size; ++index) {
      const Range part = part_of({0, object.size}, index, kLeastPartBytes);
      if (!is_small)
        response = get_bytes(make_request("GET", format_range_header(part)), part.count);
      check.add(std::as_bytes(std::span(response.body)));
      on_chunk(part.first, std::as_bytes(std::span(response.body)));
    }
    if (check.is_intact()) return;
  }
  throw StoreUnavailable(
      path.text() +
          " does not match the checksum that its server gives; if that server's ETags are no MD5s, "
          "set AWS_RESPONSE_CHECKSUM_VALIDATION=when_required",
      true);
}

void S3Client::write(const S3Path& path, std::span<const Buffer> parts) const {
  const size_t size = total_bytes(parts);
  if (size > kLeastPartBytes) return write_in_parts(path, parts, size);
  send({.method = "PUT", .path = path, .body = slices(parts, {0, size})});
}

void S3Client::write_in_parts(const S3Path& path, std::span<const Buffer> parts,
                              size_t size) const {
  const std::string upload_token = fmt::format("{:x}", fresh_id());
  Request first{"POST", path};
  first.query["uploads"] = "";
  first.headers = {fmt::format("{}: {}", kUploadTokenHeader, upload_token)};
  const std::string id = parse_xml(send(first).body).document_element().child_value("UploadId");
  try {
    const size_t part_bytes = std::max(kLeastPartBytes, ceil_div(size, kMostParts));
    std::string contents = "<CompleteMultipartUpload>";
    for (size_t index = 0; index * part_bytes < size; ++index) {
      Request request{"PUT", path, {{"partNumber", std::to_string(index + 1)}, {"uploadId", id}}};
      request.body = slices(parts, part_of({0, size}, index, part_bytes));
      contents += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", index + 1,
                              send(request).get_header("etag"));
    }
    Request last{"POST", path, {{"uploadId", id}}};
    last.body = {Buffer::holding(contents + "</CompleteMultipartUpload>")};
    try {
      send(last);
    } catch (const std::system_error& error) {
      // An earlier attempt whose response was lost may have completed the upload.
      if (error.code() != std::errc::no_such_file_or_directory) throw;
      const HttpResponse head = send({"HEAD", path});
      const bool is_other_upload = head.headers.contains(kUploadTokenHeader) &&
                                   head.get_header(kUploadTokenHeader) != upload_token;
      if (is_other_upload || head.get_header("content-length") != std::to_string(size)) throw;
    }
  } catch (const std::system_error&) {
    // Parts that are left behind are billed for.
    send_once({"DELETE", path, {{"uploadId", id}}});
    throw;
  }
}

/// An earlier try whose answer was lost may have made the object, so it holds a mark of its own.
bool S3Client::create(const S3Path& path) const {
  const std::string mark = fmt::format("{:x}\n", fresh_id());
  const Request request{.method = "PUT",
                        .path = path,
                        .headers = {"If-None-Match: *"},
                        .body = {Buffer::holding(mark)}};
  return send(request).status != kPreconditionFailed || send({"GET", path}).body == mark;
}

void S3Client::remove(const S3Path& path) const { send({"DELETE", path}); }

}  // namespace troupe
