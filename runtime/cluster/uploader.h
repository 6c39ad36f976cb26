#pragma once

#include <condition_variable>
#include <filesystem>
#include <map>
#include <thread>

#include "runtime/checkpoint/catalogue.h"
#include "runtime/store/s3_client.h"

namespace troupe {

/// Keeps a copy of a run's folder on S3 while the run goes on. Whenever it stops, the copy holds a
/// sound checkpoint, and a summary only if all else is there.
class Uploader {
 public:
  /// What is in the folder now is on S3 already.
  Uploader(S3Client client, std::filesystem::path from, S3Path to, Warn warn);

  /// Uploads what has changed. Throws std::system_error, also if another run has taken the place.
  void upload(bool includes_logs = true);
  /// The same, for the last time.
  void finish();

 private:
  using Stamps = std::map<std::string, std::filesystem::file_time_type>;

  Stamps scan() const;
  void require_turn();
  void keep_up(const std::stop_token& stop);

  S3Client client_;
  std::filesystem::path from_;
  S3Path to_;
  Warn warn_;
  Stamps uploaded_;
  bool has_claimed_ = false;
  std::mutex mutex_;
  std::condition_variable_any never_;
  std::jthread thread_;
};

}  // namespace troupe
