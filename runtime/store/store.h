#pragma once

#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "runtime/core/buffer.h"

namespace troupe {

/// A store that cannot be reached or used, which says nothing about its files.
class StoreUnavailable : public std::system_error {
 public:
  /// It is lasting if trying again is useless, as after a wrong password.
  explicit StoreUnavailable(const std::string& message, bool is_lasting = false)
      : std::system_error(is_lasting ? EACCES : EAGAIN, std::generic_category()),
        message_(message) {}

  const char* what() const noexcept override { return message_.what(); }
  bool is_lasting() const { return code() == std::errc::permission_denied; }

 private:
  std::runtime_error message_;
};

/// A flat folder of files. Any thread may call it. What fails throws std::system_error.
class Store {
 public:
  virtual ~Store() = default;

  /// The names of all files, sorted.
  virtual std::vector<std::string> list() const = 0;
  virtual size_t size(const std::string& name) const = 0;
  virtual void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const = 0;

  /// Writes the parts one after another. A crash may lose any of it until `sync` returns.
  virtual void write(const std::string& name, std::span<const Buffer> parts) = 0;
  virtual void sync(const std::string& name) = 0;
  /// Writes a small file that appears whole or not at all, and lasts.
  virtual void publish(const std::string& name, const Buffer& content) = 0;
  /// Creates an empty file that lasts. Of all who try, exactly one is told true.
  virtual bool claim(const std::string& name) = 0;
  /// A file that is already gone is no error.
  virtual void remove(const std::string& name) = 0;
};

}  // namespace troupe
