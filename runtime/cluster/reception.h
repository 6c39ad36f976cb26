#pragma once

#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "runtime/job/job.h"
#include "runtime/report/nodes/monitor.h"
#include "runtime/report/observer.h"
#include "runtime/report/result.h"

namespace troupe {

/// Raise it whenever nodes of two versions could misunderstand each other.
inline constexpr int kProtocol = 2;

/// Where other processes come to the coordinator of a job on many hosts. Shards and workers call it
/// twice a second, to learn the job's terms, their index and its end; `troupe status` calls it too.
/// Questions and answers are JSON. Any thread may call it.
class Reception final : public Observer {
 public:
  /// What a node needs once the coordinator has read the data and opened the run's folder.
  struct Opening {
    Identity identity;
    std::string out;
    std::string token;  ///< A file among the checkpoints, to show that they are shared.
    bool has_inherited_catalogue = false;
    int run_format = kRunFormat;
    std::string fallback_directory;  ///< For checkpoints that S3 refuses; else empty.
  };

  Reception(const Job& job, const Clock& clock);

  std::string answer(const std::string& question);

  /// `monitor` is told what the nodes say of their hosts.
  void open(Opening opening, std::weak_ptr<Monitor> monitor = {});
  void begin_stopping();
  /// `words` say how the job ended.
  void close(int status, const std::string& words);
  /// Whether all nodes that the job expects have come, and know that it is over.
  bool has_told_all() const;
  /// The nodes without which the job cannot go on, in words; empty if there are none.
  std::string awaited() const;
  /// Why a shard cannot take part, if one has said so.
  std::optional<Failure> complaint() const;

  void on_progress(const Progress& progress) override;
  void on_evaluation(double epochs_done, const Metrics& metrics) override;
  void on_work(const WorkReport& report) override;

 private:
  struct Visitor {
    Role role = Role::worker;
    std::optional<int> index;
    std::string host;
    std::string cores;  ///< The same for processes that compete for the same ones.
    Time last_heard{};
    int gpu_index = -1;  ///< Among the workers on its host that use a GPU.
  };
  struct Rate {
    Time since{};
    uint64_t samples = 0;
    double per_second = 0;
  };

  nlohmann::json welcome(const nlohmann::json& call);
  nlohmann::json status() const;
  bool is_present(const Visitor& visitor) const;
  std::optional<int> seat_for(Role role, int wanted);
  int choose_gpu_index(const Visitor& worker) const;
  size_t present_count(Role role) const;

  const Job& job_;
  const Clock& clock_;
  const Time started_;
  mutable std::mutex mutex_;
  std::string state_ = "starting";
  std::string last_words_;
  int exit_status_ = 0;
  std::optional<Opening> opening_;
  std::weak_ptr<Monitor> monitor_;
  std::optional<Failure> complaint_;
  std::map<uint64_t, Visitor> visitors_;  ///< By the number that each drew when it started.
  std::set<uint64_t> departed_;
  std::optional<Progress> progress_;
  Metrics metrics_;
  WorkStats work_;
  std::map<int, Rate> rates_;  ///< By worker.
};

/// The same for all nodes of a job, and for no other job or version.
uint64_t hash_of_terms(const Job& job);

}  // namespace troupe
