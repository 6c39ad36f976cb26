#include "actors/cast.h"

namespace troupe {
namespace {

/// Writes and syncs files, so that its node need not wait for the disk.
class ClerkActor final : public HelperActor {
 public:
  using HelperActor::HelperActor;

  caf::behavior make_behavior() override {
    return {[this](const Parcel<Errand>& errand) {
      try {
        answer({}, errand.open()());
      } catch (...) {
        answer({}, rethrow_on_node());
      }
    }};
  }
};

}  // namespace

caf::actor spawn_clerk(caf::actor_system& system, const SharedScript& script,
                       const caf::actor& node) {
  return spawn_on_own_thread<ClerkActor>(system, script, node);
}

}  // namespace troupe
