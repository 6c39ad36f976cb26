#include "runtime/roles/archivist.h"

namespace troupe {

void require_resumable(const Workload& workload, const Manifest& manifest) {
  require_same_job(manifest.identity, workload.identity);
  const Plan& plan = workload.plan;
  if (manifest.lease > plan.leases()) {
    throw InputError(
        "cannot resume: the checkpoint is {:.4g} epochs in, and the job ends after {:.4g}",
        plan.epochs_before(manifest.lease), plan.epochs_before(plan.leases()));
  }
}

Archivist::Archivist(std::shared_ptr<const Workload> workload, std::shared_ptr<Store> store,
                     Clerk clerk)
    : workload_(std::move(workload)), store_(std::move(store)), clerk_(std::move(clerk)) {}

void Archivist::open_generation(uint32_t own, const std::function<void(const Opening&)>& done,
                                const Failed& failed) {
  const auto work = [own, workload = workload_, store = store_, damage = damage_] {
    Opening opening{claim_generation(*store, own)};
    opening.checkpoint = newest_sound_checkpoint(
        *store, [&](const std::string& warning) { opening.warnings.push_back(warning); },
        [&](const Checkpoint& checkpoint) {
          if (damage.contains(checkpoint.name))
            throw DamagedCheckpoint("{}", damage.at(checkpoint.name));
          require_resumable(*workload, checkpoint.manifest);
        });
    for (const std::string& name : list_checkpoints(*store)) {
      if (opening.checkpoint && name > opening.checkpoint->name)
        opening.passed_over.push_back(name);
    }
    return opening;
  };
  const auto opened = [this, done](const Opening& opening) {
    passed_over_ = opening.passed_over;
    done(opening);
  };
  clerk_.run(work, opened, failed);
}

void Archivist::condemn(const std::string& checkpoint, const std::string& damage) {
  damage_[checkpoint] = damage;
}

void Archivist::commit(uint32_t generation, const Checkpoint& checkpoint,
                       const std::function<void()>& done, const Failed& failed) {
  const auto work = [generation, checkpoint, store = store_, passed_over = passed_over_,
                     keep = workload_->job.checkpoint.keep] {
    commit_checkpoint(*store, generation, checkpoint, keep, passed_over);
    return true;
  };
  clerk_.run(work, [done](bool) { done(); }, failed);
}

void Archivist::discard(const std::string& checkpoint) {
  const auto work = [checkpoint, store = store_] {
    remove_uncommitted(*store, checkpoint);
    return true;
  };
  // The next commit clears up whatever this cannot.
  const auto ignore = [](const auto&) {};
  clerk_.run(work, ignore, ignore);
}

}  // namespace troupe
