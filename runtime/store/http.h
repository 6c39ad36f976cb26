#pragma once

#include <curl/curl.h>

#include <map>
#include <pugixml.hpp>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/buffer.h"

namespace troupe {

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<std::string> headers;
  std::vector<Buffer> body;
  std::string signing_region;  ///< With these three, the request is signed for S3.
  std::string access_key;
  std::string secret;
  /// For a service on the host's own link: no proxy is used, and it must answer at once.
  bool is_link_local = false;
};

struct HttpResponse {
  CURLcode result = CURLE_OK;
  long status = 0;
  std::string body;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.

  bool is_ok() const { return result == CURLE_OK && status < 300; }
  /// Empty if the response lacks it.
  std::string get_header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
  /// An element of an AWS error document, such as "Code".
  std::string get_error_field(const char* name) const;
  std::string describe_failure() const;
};

/// One attempt. Any thread may call it.
HttpResponse send_http(const HttpRequest& request);

/// Percent-encodes all but the unreserved characters and those in `kept`.
std::string encode_for_url(std::string_view text, std::string_view kept = "");

pugi::xml_document parse_xml(const std::string& text);

inline size_t total_bytes(std::span<const Buffer> parts) {
  size_t size = 0;
  for (const Buffer& part : parts) size += part.size();
  return size;
}

}  // namespace troupe
