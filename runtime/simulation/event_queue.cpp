#include "runtime/simulation/event_queue.h"

#include <algorithm>
#include <utility>

namespace troupe {

void EventQueue::after(Duration delay, Action action) {
  if (free_slots_.empty()) {
    free_slots_.push_back(actions_.size());
    actions_.emplace_back();
  }
  actions_[free_slots_.back()] = std::move(action);
  heap_.push_back({now_ + delay, scheduled_++, free_slots_.back()});
  free_slots_.pop_back();
  std::ranges::push_heap(heap_, std::greater());
}

bool EventQueue::run_next() {
  if (heap_.empty()) return false;
  std::ranges::pop_heap(heap_, std::greater());
  const Event event = heap_.back();
  heap_.pop_back();
  // Among many events, the next one's action has long left the cache.
  if (!heap_.empty()) __builtin_prefetch(&actions_[heap_.front().slot]);
  now_ = event.time;
  free_slots_.push_back(event.slot);
  std::exchange(actions_[event.slot], nullptr)();
  return true;
}

void EventQueue::clear() { *this = {}; }

}  // namespace troupe
