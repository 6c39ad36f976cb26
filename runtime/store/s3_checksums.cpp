#include "runtime/store/s3_checksums.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <isa-l/crc.h>
#include <openssl/evp.h>

#include <regex>

#include "runtime/core/environment.h"
#include "runtime/core/error.h"

namespace troupe {
namespace {

std::shared_ptr<EVP_MD_CTX> start_digest(const std::string& algorithm) {
  std::shared_ptr<EVP_MD_CTX> digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!digest || EVP_DigestInit(digest.get(), EVP_get_digestbyname(algorithm.c_str())) != 1)
    throw RunError("OpenSSL cannot compute {}", algorithm);
  return digest;
}

std::string finish_digest(EVP_MD_CTX& digest) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal(&digest, bytes.data(), &size);
  return {bytes.begin(), bytes.begin() + size};
}

std::string compute_digest(const std::string& algorithm, std::span<const Buffer> parts) {
  const auto digest = start_digest(algorithm);
  for (const Buffer& part : parts) EVP_DigestUpdate(digest.get(), part.data(), part.size());
  return finish_digest(*digest);
}

/// Debian's ISA-L lacks this polynomial.
uint64_t update_crc64_nvme(uint64_t crc, std::span<const std::byte> bytes) {
  static constexpr std::array kTable = [] {
    std::array<uint64_t, 256> table{};
    for (uint64_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = (table[byte] >> 1U) ^ ((table[byte] & 1U) * 0x9a6c9329ac4bc9b5U);
    }
    return table;
  }();
  crc = ~crc;
  for (const std::byte byte : bytes)
    crc = kTable[(crc ^ std::to_integer<uint64_t>(byte)) & 0xffU] ^ (crc >> 8U);
  return ~crc;
}

}  // namespace

std::string compute_md5_base64(std::span<const Buffer> parts) {
  return absl::Base64Escape(compute_digest("md5", parts));
}

std::string compute_sha256_hex(std::span<const Buffer> parts) {
  return absl::BytesToHexString(compute_digest("sha256", parts));
}

DownloadCheck::DownloadCheck(const HttpResponse& response) {
  if (absl::EqualsIgnoreCase(variable("AWS_RESPONSE_CHECKSUM_VALIDATION").value_or(""),
                             "when_required"))
    return;
  // A checksum of the parts' checksums ends with their number, and is not valid Base64.
  for (const char* algorithm : {"crc32", "crc32c", "sha1", "sha256", "crc64nvme"}) {
    const std::string text = response.get_header(std::string("x-amz-checksum-") + algorithm);
    if (text.empty() || !absl::Base64Unescape(text, &expected_)) continue;
    algorithm_ = algorithm;
    break;
  }
  // An ETag is the MD5 only of an object in one part that is not encrypted with the user's keys.
  static const std::regex kMd5Tag(R"re("([0-9a-f]{32})")re");
  const std::string etag = response.get_header("etag");
  if (std::smatch match;
      algorithm_.empty() && std::regex_match(etag, match, kMd5Tag) &&
      !response.get_header("x-amz-server-side-encryption").contains("kms") &&
      !response.headers.contains("x-amz-server-side-encryption-customer-algorithm")) {
    algorithm_ = "md5";
    expected_ = absl::HexStringToBytes(match.str(1));
  }
  if (!algorithm_.empty() && !algorithm_.starts_with("crc")) digest_ = start_digest(algorithm_);
}

void DownloadCheck::add(std::span<const std::byte> bytes) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  if (digest_) EVP_DigestUpdate(digest_.get(), data, bytes.size());
  if (algorithm_ == "crc32") crc_ = crc32_gzip_refl(crc_, data, bytes.size());
  if (algorithm_ == "crc32c")
    crc_ = ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~static_cast<uint32_t>(crc_));
  if (algorithm_ == "crc64nvme") crc_ = update_crc64_nvme(crc_, bytes);
}

bool DownloadCheck::is_intact() {
  if (algorithm_.empty()) return true;
  if (digest_) return expected_ == finish_digest(*digest_);
  uint64_t expected_crc = 0;
  for (const unsigned char byte : expected_) expected_crc = expected_crc << 8U | byte;
  return crc_ == expected_crc;
}

}  // namespace troupe
