#pragma once

#include <caf/actor.hpp>
#include <caf/actor_system.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

#include "actors/stage.h"
#include "runtime/core/handover.h"
#include "runtime/roles/aggregator.h"
#include "runtime/roles/clerk.h"

// What the actors of one process send each other. None of it is ever serialized.
namespace troupe {

struct Tick {};

struct DeviceAnswer {
  DeviceResult result;
  Time began;
};

struct Interrupt {
  int signal = 0;
  bool is_urgent = false;
};

/// Moves a value through CAF, which wants to be able to copy and print what it carries.
template <class T>
struct Parcel {
  std::shared_ptr<T> content;

  T open() const { return std::move(*content); }
};

template <class T>
Parcel<T> parcel(T content) {
  return {std::make_shared<T>(std::move(content))};
}

/// An actor whose mail, and whose moves between threads, ThreadSanitizer can follow.
class TracedActor : public caf::event_based_actor {
 public:
  using event_based_actor::enqueue;
  using event_based_actor::event_based_actor;

  void enqueue(caf::mailbox_element_ptr mail, caf::execution_unit* unit) override {
    note_given(this);
    event_based_actor::enqueue(std::move(mail), unit);
  }

  void initialize() override {
    note_taken(this);
    event_based_actor::initialize();
    note_given(this);
  }

  caf::invoke_message_result consume(caf::mailbox_element& mail) override {
    note_taken(this);
    const caf::invoke_message_result result = event_based_actor::consume(mail);
    note_given(this);
    return result;
  }

  bool cleanup(caf::error&& reason, caf::execution_unit* unit) override {
    note_given(&home_system());
    return event_based_actor::cleanup(std::move(reason), unit);
  }
};

/// Call it in a catch block. Throws the exception again on the node that it is sent to.
inline Sequel rethrow_on_node() {
  return [error = std::current_exception()] { std::rethrow_exception(error); };
}

}  // namespace troupe

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::Tick)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::Interrupt)

template <class T>
struct caf::allowed_unsafe_message_type<troupe::Parcel<T>> : std::true_type {};
