#include "runtime/roles/agenda.h"

#include "runtime/core/arithmetic.h"

namespace troupe {

Agenda::Agenda(const Rules& rules, const Start& start) : rules_(rules), start_(start.lease) {
  if (start.is_saved) saved_ = start.lease;
  if (start.is_evaluated) evaluated_ = start.lease;
  // A cut that was saved may have been evaluated only afterward.
  if (rules.leases == 0) {
    if (!start.is_evaluated) evaluate_at_ = 0;
  } else if (start.lease > 0 && !start.is_evaluated) {
    evaluate_at_ = evaluation_after(start.lease - 1);
  } else if (start.lease < rules.leases) {
    evaluate_at_ = evaluation_after(start.lease);
  }
}

uint64_t Agenda::aligned(uint64_t lease) const {
  return lease == start_ ? lease : std::min(round_up(lease, rules_.alignment), rules_.leases);
}

uint64_t Agenda::evaluation_after(uint64_t lease) const {
  const uint64_t period = rules_.evaluation_period;
  if (period == 0) return rules_.leases;
  const uint64_t due = ((lease - lease % rules_.alignment) / period + 1) * period;
  return std::min(round_up(due, rules_.alignment), rules_.leases);
}

uint64_t Agenda::barrier() const {
  if (taking_) return taking_->lease;
  if (stop_at_) return *stop_at_;
  if (held_at_) return *held_at_;
  return std::min({evaluate_at_.value_or(rules_.leases), save_at_.value_or(rules_.leases),
                   cut_at_.value_or(rules_.leases)});
}

std::optional<Cut> Agenda::begin_cut(uint64_t applied) {
  if (taking_ || applied != barrier()) return {};
  const bool pin = !stop_at_ && evaluate_at_ == applied;
  const bool is_last = stop_at_ || applied == rules_.leases;
  const bool save =
      (is_last || save_at_ == applied || (pin && rules_.saves_evaluations)) && saved_ != applied;
  if (save_at_ == applied && !save) save_at_.reset();
  if ((!pin && !save && cut_at_ != applied) || (pin && is_evaluating_) || (save && saving_))
    return {};
  // A checkpoint holds the series, so it waits for the points before it.
  if (save && is_evaluating_ && !is_last) return {};

  if (pin) {
    is_evaluating_ = true;
    evaluated_ = applied;
    evaluate_at_ =
        applied < rules_.leases ? std::optional(evaluation_after(applied)) : std::nullopt;
  }
  if (save) {
    saving_ = applied;
    save_at_.reset();
  }
  cut_at_.reset();
  return taking_ = Cut{++cuts_, applied, pin, save};
}

void Agenda::cut_taken() { taking_.reset(); }

void Agenda::evaluation_finished() {
  is_evaluating_ = false;
  held_at_.reset();
}

void Agenda::end_at(uint64_t lease) {
  rules_.leases = lease;
  evaluate_at_.reset();
  save_at_.reset();
  cut_at_.reset();
}

void Agenda::save_finished(bool succeeded) {
  if (succeeded) saved_ = saving_;
  saving_.reset();
}

bool Agenda::request_save(uint64_t next_lease) {
  if (save_at_ || saving_) return false;
  save_at_ = aligned(next_lease);
  return true;
}

void Agenda::request_cut(uint64_t next_lease) {
  if (!cut_at_) cut_at_ = aligned(next_lease);
}

bool Agenda::finish_at(uint64_t next_lease) {
  const uint64_t lease = aligned(next_lease);
  if (lease >= rules_.leases) return false;
  end_at(lease);
  if (evaluated_ != lease) evaluate_at_ = lease;
  return true;
}

void Agenda::stop(uint64_t next_lease) {
  if (!stop_at_) stop_at_ = aligned(next_lease);
}

bool Agenda::is_complete() const {
  return saved_ == rules_.leases && !evaluate_at_ && !is_evaluating_;
}

}  // namespace troupe
