#include "runtime/store/s3_credentials.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "runtime/core/environment.h"
#include "runtime/store/aws_profile.h"
#include "runtime/store/http.h"
#include "runtime/store/store.h"

namespace troupe {
namespace {

using SystemClock = std::chrono::system_clock;

constexpr std::chrono::minutes kRenewalLead{15};
constexpr std::chrono::seconds kMinRenewalInterval{10};

[[noreturn]] void refuse_source(std::string_view source, std::string_view cause,
                                bool is_lasting = true) {
  throw StoreUnavailable(fmt::format("cannot get S3 credentials from {}: {}", source, cause),
                         is_lasting);
}

S3Credentials make_credentials(std::string_view source, S3Credentials credentials,
                               const std::string& expiration) {
  if (credentials.access_key.empty() || credentials.secret.empty())
    refuse_source(source, "it must give both an access key and a secret");
  if (absl::Time time; absl::ParseTime(absl::RFC3339_full, expiration, &time, nullptr))
    credentials.expiration = absl::ToChronoTime(time);
  return credentials;
}

S3Credentials parse_credentials(std::string_view source, const std::string& text) {
  nlohmann::json document = nlohmann::json::parse(text, nullptr, false);
  const auto get_text = [&](const char* name) -> std::string {
    return document.contains(name) && document[name].is_string() ? document[name].get<std::string>()
                                                                 : "";
  };
  return make_credentials(source,
                          {get_text("AccessKeyId"), get_text("SecretAccessKey"),
                           get_text(document.contains("Token") ? "Token" : "SessionToken")},
                          get_text("Expiration"));
}

std::string fetch_body(std::string_view source, const HttpRequest& request) {
  constexpr int kMaxAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    HttpResponse response = send_http(request);
    if (response.is_ok()) return std::move(response.body);
    const bool is_transient =
        response.result != CURLE_OK || response.status >= 500 || response.status == 429;
    if (!is_transient || attempt == kMaxAttempts)
      refuse_source(source, response.describe_failure(), !is_transient);
    std::this_thread::sleep_for(std::chrono::milliseconds(100 << attempt));
  }
}

std::string read_token(const std::string& file) {
  std::string token;
  if (!std::getline(std::ifstream(file), token)) refuse_source(file, "it cannot be read");
  return token;
}

S3Credentials run_credential_process(std::string_view source, const std::string& command) {
  // The command comes from the user's own AWS configuration, and never from a job file.
  // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor)
  std::FILE* pipe = popen(("timeout --foreground --signal=KILL 120 " + command).c_str(), "re");
  if (pipe == nullptr) refuse_source(source, "its command cannot be started");
  std::string output(size_t{1} << 16U, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  if (pclose(pipe) != 0) refuse_source(source, "its command failed");
  return parse_credentials(source, output);
}

S3Credentials assume_web_identity(const std::string& role, const std::string& token_file) {
  constexpr std::string_view kSource = "AWS_WEB_IDENTITY_TOKEN_FILE";
  const std::string endpoint =
      variable("AWS_ENDPOINT_URL_STS")
          .value_or(variable("AWS_ENDPOINT_URL")
                        .value_or(fmt::format("https://sts.{}.amazonaws.com",
                                              variable("AWS_REGION").value_or("us-east-1"))));
  HttpRequest request{"POST", endpoint};
  request.headers.emplace_back("Content-Type: application/x-www-form-urlencoded");
  request.body.push_back(Buffer::holding(fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&"
      "WebIdentityToken={}",
      encode_for_url(role), encode_for_url(variable("AWS_ROLE_SESSION_NAME").value_or("troupe")),
      encode_for_url(read_token(token_file)))));
  const pugi::xml_document document = parse_xml(fetch_body(kSource, request));
  const pugi::xml_node node = document.select_node("//Credentials").node();
  return make_credentials(kSource,
                          {node.child_value("AccessKeyId"), node.child_value("SecretAccessKey"),
                           node.child_value("SessionToken")},
                          node.child_value("Expiration"));
}

std::optional<S3Credentials> load_from_profile() {
  AwsProfile profile = read_aws_profile();
  if (profile.contains("role_arn") || profile.contains("sso_session") ||
      profile.contains("sso_start_url")) {
    return run_credential_process("the profile, which needs version 2 of the `aws` command",
                                  "aws configure export-credentials --format process");
  }
  if (profile.contains("aws_access_key_id")) {
    return make_credentials("the profile",
                            {profile["aws_access_key_id"], profile["aws_secret_access_key"],
                             profile["aws_session_token"]},
                            "");
  }
  if (!profile.contains("credential_process")) return {};
  return run_credential_process("the profile's credential_process", profile["credential_process"]);
}

std::optional<S3Credentials> load_from_container() {
  constexpr std::string_view kSource = "the container's role";
  auto url = variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  if (const auto path = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"))
    url = "http://169.254.170.2" + *path;
  if (!url) return {};
  auto token = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  if (const auto file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"))
    token = read_token(*file);
  HttpRequest request{.method = "GET", .url = *url, .is_link_local = true};
  if (token) request.headers.push_back("Authorization: " + *token);
  return parse_credentials(kSource, fetch_body(kSource, request));
}

/// Version 2 of EC2's metadata service. Most hosts have none, which is no error.
std::optional<S3Credentials> load_from_instance() {
  constexpr std::string_view kSource = "the instance's role";
  if (absl::AsciiStrToLower(variable("AWS_EC2_METADATA_DISABLED").value_or("")) == "true")
    return {};
  std::string root =
      variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").value_or("http://169.254.169.254");
  if (!root.ends_with('/')) root += '/';
  HttpRequest request{.method = "PUT", .url = root + "latest/api/token", .is_link_local = true};
  request.headers = {"X-aws-ec2-metadata-token-ttl-seconds: 60"};
  const HttpResponse token = send_http(request);
  if (!token.is_ok()) return {};
  request.method = "GET";
  request.url = root + "latest/meta-data/iam/security-credentials/";
  request.headers = {"X-aws-ec2-metadata-token: " + token.body};
  const HttpResponse role = send_http(request);
  if (!role.is_ok()) return {};
  request.url += role.body.substr(0, role.body.find('\n'));
  return parse_credentials(kSource, fetch_body(kSource, request));
}

S3Credentials load_credentials() {
  const auto get_variable = [](const char* name) { return variable(name).value_or(""); };
  if (variable("AWS_ACCESS_KEY_ID") || variable("AWS_SECRET_ACCESS_KEY")) {
    return make_credentials(
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        {get_variable("AWS_ACCESS_KEY_ID"), get_variable("AWS_SECRET_ACCESS_KEY"),
         get_variable("AWS_SESSION_TOKEN")},
        "");
  }
  if (const auto token_file = variable("AWS_WEB_IDENTITY_TOKEN_FILE"))
    return assume_web_identity(get_variable("AWS_ROLE_ARN"), *token_file);
  return load_from_profile()
      .or_else(load_from_container)
      .or_else(load_from_instance)
      .value_or(S3Credentials());
}

struct CredentialCache {
  std::mutex mutex;
  std::optional<S3Credentials> credentials;
  SystemClock::time_point loaded_at;
};

CredentialCache& get_credential_cache() {
  static CredentialCache cache;
  return cache;
}

}  // namespace

S3Credentials get_default_credentials() {
  CredentialCache& cache = get_credential_cache();
  const std::lock_guard lock(cache.mutex);
  const SystemClock::time_point now = SystemClock::now();
  const auto expiration = cache.credentials ? cache.credentials->expiration : now;
  const bool is_expired = expiration && *expiration <= now;
  if (!is_expired && (!expiration || *expiration > now + kRenewalLead ||
                      now < cache.loaded_at + kMinRenewalInterval))
    return *cache.credentials;
  cache.loaded_at = now;
  try {
    S3Credentials loaded = load_credentials();
    // A metadata service that misses one request looks like none at all.
    if (loaded.secret.empty() && cache.credentials && !cache.credentials->secret.empty())
      refuse_source("their earlier source", "it does not answer", false);
    cache.credentials = std::move(loaded);
  } catch (const StoreUnavailable&) {
    if (is_expired) throw;
  }
  return *cache.credentials;
}

void reload_default_credentials() {
  CredentialCache& cache = get_credential_cache();
  const std::lock_guard lock(cache.mutex);
  if (cache.credentials) cache.credentials->expiration = SystemClock::time_point();
}

}  // namespace troupe
