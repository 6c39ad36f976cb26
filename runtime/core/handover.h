#pragma once

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

// ThreadSanitizer cannot see the lock-free queues inside CAF and ZeroMQ. These tell it that what
// came before `note_given` is visible after `note_taken` of the same thing. Else they do nothing.
namespace troupe {

inline void note_given([[maybe_unused]] void* thing) {
#ifdef __SANITIZE_THREAD__
  __tsan_release(thing);
#endif
}

inline void note_taken([[maybe_unused]] void* thing) {
#ifdef __SANITIZE_THREAD__
  __tsan_acquire(thing);
#endif
}

}  // namespace troupe
