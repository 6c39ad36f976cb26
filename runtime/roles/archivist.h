#pragma once

#include "runtime/checkpoint/catalogue.h"
#include "runtime/roles/clerk.h"
#include "runtime/roles/workload.h"

namespace troupe {

/// Throws InputError unless `workload` can go on from the checkpoint.
void require_resumable(const Workload& workload, const Manifest& manifest);

/// The coordinator's file work. Callbacks run on the coordinator, when the clerk has done it.
class Archivist {
 public:
  using Failed = std::function<void(const std::string& error)>;

  struct Opening {
    uint32_t generation = 0;
    std::optional<Checkpoint> checkpoint;
    std::vector<std::string> warnings;
    std::vector<std::string> passed_over;
  };

  Archivist(std::shared_ptr<const Workload> workload, std::shared_ptr<Store> store, Clerk clerk);

  /// Claims the generation after `own`, and finds the checkpoint that it starts from.
  void open_generation(uint32_t own, const std::function<void(const Opening&)>& done,
                       const Failed& failed);
  /// Has later generations pass over a checkpoint that a shard could not load.
  void condemn(const std::string& checkpoint, const std::string& damage);

  void commit(uint32_t generation, const Checkpoint& checkpoint, const std::function<void()>& done,
              const Failed& failed);
  /// Frees the space of a checkpoint that could not be written whole.
  void discard(const std::string& checkpoint);

 private:
  std::shared_ptr<const Workload> workload_;
  std::shared_ptr<Store> store_;
  Clerk clerk_;
  std::map<std::string, std::string> damage_;
  std::vector<std::string> passed_over_;
};

}  // namespace troupe
