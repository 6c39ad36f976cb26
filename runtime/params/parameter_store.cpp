#include "runtime/params/parameter_store.h"

#include <cmath>
#include <utility>

#include "runtime/core/arithmetic.h"

namespace troupe {
namespace {

size_t index_of(DType wire) { return wire == DType::bf16 ? 1 : 0; }

/// Clipping is about the gradient, not the statistics that travel with it.
float clip_factor(const Gradient& gradient, Segment segment) {
  return segment == kStatistics ? 1 : gradient.clip_factor;
}

}  // namespace

ParameterStore::ParameterStore(std::unique_ptr<Backend> backend, const Layout& layout, int shard,
                               int shards, const UpdateRule& rule, Optimizer* users_optimizer)
    : backend_(std::move(backend)),
      rule_(rule),
      users_optimizer_(users_optimizer),
      pool_([this](size_t bytes) { return backend_->allocate(bytes); }) {
  const int states =
      users_optimizer != nullptr ? users_optimizer->state_count() : state_count(rule);
  for (const Segment segment : kSegments) {
    Share& share = shares_[segment];
    share.range = layout.range(segment, shard, shards);
    const size_t bytes = share.range.count * sizeof(float);
    for (int plane = 0; plane < plane_count(segment, states); ++plane) {
      share.planes.push_back(backend_->allocate(bytes));
      // Taken now, so that a checkpoint neither waits for memory nor finds that there is none.
      captured_.push_back({{segment, plane}, share.range.first, backend_->allocate_host(bytes)});
    }
  }
  for (const Parameter& parameter : layout.parameters()) {
    Share& share = shares_[parameter.segment];
    const Range part =
        overlap(share.range, {parameter.offset, round_up(parameter.size(), Layout::kBlock)});
    if (part.count == 0) continue;
    if (share.runs.empty() || share.runs.back().is_frozen != parameter.is_frozen ||
        share.runs.back().momentum != parameter.momentum) {
      share.runs.push_back(
          {{part.first - share.range.first, 0}, parameter.is_frozen, parameter.momentum});
    }
    share.runs.back().range.count += part.count;
  }
}

void ParameterStore::load(const StretchSource& source) {
  for (const Stretch& shape : captured_) {
    if (shape.numbers.empty()) continue;
    // The captured bytes may still be on their way to a file.
    const Stretch stretch{shape.plane, shape.first, Buffer::allocate(shape.numbers.size())};
    source(stretch);
    backend_->copy(shares_[shape.plane.segment].planes[shape.plane.index], stretch.numbers);
    backend_->finish();
  }
  first_added_.reset();
  added_samples_ = 0;
  current_ = previous_ = {};
}

const std::vector<Stretch>& ParameterStore::capture() {
  for (const auto& [plane, first, numbers] : captured_) {
    if (!numbers.empty()) backend_->copy(numbers, shares_[plane.segment].planes[plane.index]);
  }
  backend_->finish();
  return captured_;
}

bool ParameterStore::fits(const Values& values) const {
  return std::ranges::all_of(kSegments, [&](Segment segment) {
    const Array array = values[segment];
    return array.buffer.size() == shares_[segment].range.count * size_of(array.dtype);
  });
}

void ParameterStore::add(Gradient gradient) {
  last_wire_ = gradient.values.wire;
  const bool is_first = added_samples_ == 0;
  added_samples_ += gradient.samples;
  // A gradient that stays alone is applied from where it lies.
  if (is_first) {
    first_added_ = std::move(gradient);
    return;
  }
  if (first_added_) add_to_sums(*first_added_, Backend::Write::replace);
  add_to_sums(gradient, Backend::Write::add);
  finish();
  first_added_.reset();
}

void ParameterStore::add_to_sums(const Gradient& gradient, Backend::Write write) {
  for (const Segment segment : kSegments) {
    Share& share = shares_[segment];
    if (share.range.count == 0) continue;
    if (share.sum.empty()) share.sum = backend_->allocate(share.planes[0].size());
    backend_->scale({DType::f32, share.sum}, local(gradient.values[segment]),
                    static_cast<float>(gradient.samples) * clip_factor(gradient, segment), write);
  }
}

void ParameterStore::apply(const Step& step) {
  previous_ = std::exchange(current_, {});
  const Values& snapshot = current_[index_of(last_wire_)].emplace(take_values(last_wire_));
  for (const Segment segment : kSegments) {
    if (shares_[segment].range.count == 0) continue;
    const bool is_statistics = segment == kStatistics;
    const Array gradient = first_added_ ? local(first_added_->values[segment])
                                        : Array{DType::f32, shares_[segment].sum};
    const double mean = first_added_ ? clip_factor(*first_added_, segment) : 1.0 / added_samples_;
    update_share(segment, step, gradient, is_statistics ? mean : mean * step.gradient_factor,
                 snapshot[segment]);
  }
  finish();
  first_added_.reset();
  added_samples_ = 0;
}

void ParameterStore::update_share(Segment segment, const Step& step, const Array& gradient,
                                  float factor, const Array& snapshot) {
  const Share& share = shares_[segment];
  for (const Run& run : share.runs) {
    const auto part = [&](const Array& array) {
      return array.slice(run.range.first, run.range.count);
    };
    const Array values = part({DType::f32, share.planes[0]});
    const bool is_users = users_optimizer_ != nullptr && segment != kStatistics && !run.is_frozen;
    if (is_users) update_by_user(share, run.range, step, part(gradient), factor);
    if (run.is_frozen || is_users) {
      backend_->scale(part(snapshot), values, 1, Backend::Write::replace);
      continue;
    }
    UpdateRule rule = segment == kStatistics ? MovingAverage{} : rule_;
    const double rate =
        segment == kStatistics ? 1 - std::pow(run.momentum, step.batch_count) : step.rate;
    std::visit([&](auto& held) { held.prepare(rate, step.update); }, rule);
    Update update{rule, part(gradient), factor, values.buffer, {}, part(snapshot)};
    for (size_t plane = 1; plane < share.planes.size(); ++plane) {
      update.states[plane - 1] = part({DType::f32, share.planes[plane]}).buffer;
    }
    backend_->update(update);
  }
}

void ParameterStore::update_by_user(const Share& share, Range range, const Step& step,
                                    const Array& gradient, float factor) {
  const Buffer scaled = pool_.take(range.count * sizeof(float));
  backend_->scale({DType::f32, scaled}, gradient, factor, Backend::Write::replace);
  const auto part_of_plane = [&](size_t plane) {
    return share.planes[plane].as<float>().subspan(range.first, range.count);
  };
  Slice slice{step.rate, step.update, scaled.as<const float>(), part_of_plane(0)};
  for (size_t plane = 1; plane < share.planes.size(); ++plane)
    slice.states[plane - 1] = part_of_plane(plane);
  users_optimizer_->update(slice);
}

const Values& ParameterStore::current(DType wire) {
  std::optional<Values>& snapshot = current_[index_of(wire)];
  if (!snapshot) {
    Values live;
    for (const Segment segment : kSegments) live.segments[segment] = shares_[segment].planes[0];
    snapshot = converted(live, wire);
  }
  return *snapshot;
}

const Values& ParameterStore::previous(DType wire) {
  std::optional<Values>& snapshot = previous_[index_of(wire)];
  // The last update's gradient was computed from that version, so it exists in one type.
  if (!snapshot) snapshot = converted(previous_[1 - index_of(wire)].value(), wire);
  return *snapshot;
}

Values ParameterStore::take_values(DType wire) {
  Values values{wire};
  for (const Segment segment : kSegments) {
    values.segments[segment] =
        pool_.take(shares_[segment].range.count * size_of(wire_type(segment, wire)));
  }
  return values;
}

Values ParameterStore::converted(const Values& from, DType wire) {
  Values to = take_values(wire);
  for (const Segment segment : kSegments) {
    if (to.segments[segment].empty()) continue;
    backend_->scale(to[segment], from[segment], 1, Backend::Write::replace);
  }
  finish();
  return to;
}

/// A worker on another GPU pushes from that GPU's memory.
Array ParameterStore::local(const Array& array) {
  if (array.buffer.memory() == backend_->memory()) return array;
  backend_->copy(in_transit_.emplace_back(pool_.take(array.buffer.size())), array.buffer);
  return {array.dtype, in_transit_.back()};
}

void ParameterStore::finish() {
  backend_->finish();
  in_transit_.clear();
}

}  // namespace troupe
