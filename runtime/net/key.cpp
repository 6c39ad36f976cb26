#include "runtime/net/key.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include <array>
#include <cstring>
#include <fstream>
#include <iomanip>

#include "runtime/core/error.h"
#include "runtime/core/file.h"

namespace troupe {
namespace {

constexpr size_t kKeyLetters = 40;
using KeyText = std::array<char, kKeyLetters + 1>;

}  // namespace

Key Key::generate() {
  KeyText public_half{};
  KeyText secret{};
  if (zmq_curve_keypair(public_half.data(), secret.data()) != 0)
    throw InputError("this ZeroMQ was built without CURVE");
  return {secret.data(), public_half.data()};
}

Key Key::read(const std::filesystem::path& file) {
  std::ifstream in(file);
  if (!in) throw InputError("cannot read the key file {}: {}", file.string(), std::strerror(errno));
  struct stat status{};
  stat(file.c_str(), &status);
  // Kubernetes gives a Secret to a pod that is not root as root's file, through the pod's group.
  const mode_t group_read = status.st_uid == 0 && geteuid() != 0 ? 0 : S_IRGRP;
  if ((status.st_mode & (group_read | S_IWGRP | S_IROTH | S_IWOTH)) != 0)
    throw InputError("other users of this machine can use the key in {0}; run chmod 600 {0}",
                     file.string());
  Key key;
  in >> std::setw(2 * kKeyLetters) >> key.secret;
  KeyText public_half{};
  if (key.secret.size() != kKeyLetters ||
      zmq_curve_public(public_half.data(), key.secret.c_str()) != 0)
    throw InputError("{} is not a key file; make one with troupe keygen", file.string());
  key.public_half = public_half.data();
  return key;
}

void Key::write(const std::filesystem::path& file) const try {
  const File out(file, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  const std::string text = file_text();
  out.write(std::as_bytes(std::span(text)));
  out.sync();
} catch (const std::system_error& error) {
  throw InputError("{}", error.what());
}

}  // namespace troupe
