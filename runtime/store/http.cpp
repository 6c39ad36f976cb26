#include "runtime/store/http.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "runtime/core/environment.h"

namespace troupe {
namespace {

constexpr size_t kMostAnswerBytes = size_t{64} << 20U;

/// Each thread keeps one, and with it its connections.
CURL* fresh_handle() {
  thread_local const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  if (!handle) throw std::bad_alloc();
  curl_easy_reset(handle.get());
  return handle.get();
}

struct Upload {
  std::vector<Buffer> rest;  ///< In reverse.

  static size_t give(char* to, size_t /*one*/, size_t room, void* self) {
    std::vector<Buffer>& rest = static_cast<Upload*>(self)->rest;
    if (rest.empty()) return 0;
    const size_t count = std::min(room, rest.back().size());
    std::copy_n(rest.back().as<char>().data(), count, to);
    rest.back() = rest.back().slice(count, rest.back().size() - count);
    if (rest.back().empty()) rest.pop_back();
    return count;
  }
};

size_t append_answer(const char* from, size_t /*one*/, size_t count, void* text) {
  return static_cast<std::string*>(text)->append(from, count).size() > kMostAnswerBytes ? 0 : count;
}

}  // namespace

std::string encode_for_url(std::string_view text, std::string_view kept) {
  std::string result;
  for (const char letter : text) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                          std::string_view("-._~").contains(letter) || kept.contains(letter);
    result += is_plain ? std::string(1, letter)
                       : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return result;
}

pugi::xml_document parse_xml(const std::string& text) {
  pugi::xml_document document;
  document.load_buffer(text.data(), text.size());
  return document;
}

std::string HttpResponse::get_error_field(const char* name) const {
  if (status < 300) return "";
  return parse_xml(body).select_node(fmt::format("//Error/{}", name).c_str()).node().child_value();
}

std::string HttpResponse::describe_failure() const {
  if (result != CURLE_OK) return curl_easy_strerror(result);
  return fmt::format("the server answers {} {}", status, get_error_field("Code"));
}

HttpResponse send_http(const HttpRequest& request) {
  curl_slist* list = nullptr;
  for (const std::string& line : request.headers) list = curl_slist_append(list, line.c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(list, curl_slist_free_all);

  CURL* handle = fresh_handle();
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle, option, value); };
  HttpResponse response;
  Upload upload{{request.body.rbegin(), request.body.rend()}};
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  set(CURLOPT_HTTPHEADER, list);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  if (request.is_link_local) {
    set(CURLOPT_NOPROXY, "*");
    set(CURLOPT_TIMEOUT, 2L);
  }
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 30L);
  set(CURLOPT_WRITEFUNCTION, append_answer);
  set(CURLOPT_WRITEDATA, &response.body);
  if (const auto authorities = variable("AWS_CA_BUNDLE")) set(CURLOPT_CAINFO, authorities->c_str());
  if (!request.secret.empty()) {
    set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", request.signing_region).c_str());
    set(CURLOPT_USERNAME, request.access_key.c_str());
    set(CURLOPT_PASSWORD, request.secret.c_str());
  }
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(total_bytes(request.body)));
    set(CURLOPT_READFUNCTION, Upload::give);
    set(CURLOPT_READDATA, &upload);
  }
  response.result = curl_easy_perform(handle);
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(handle, CURLH_HEADER, -1, header)) != nullptr;)
    response.headers[absl::AsciiStrToLower(header->name)] = header->value;
  return response;
}

}  // namespace troupe
