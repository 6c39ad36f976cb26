#include "runtime/params/layout.h"

#include <algorithm>

#include "runtime/core/arithmetic.h"
#include "runtime/core/random.h"

namespace troupe {

Strided Parameter::given_places() const {
  Shape given(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) given[initializer.order[axis]] = shape[axis];
  return {shape, strides_in(initializer.order), given};
}

const Parameter& Layout::add(Parameter parameter) {
  parameter.offset = sizes_[parameter.segment];
  sizes_[parameter.segment] += round_up(parameter.size(), kBlock);
  return parameters_.emplace_back(std::move(parameter));
}

size_t Layout::trainable_count() const {
  size_t count = 0;
  for (const Parameter& parameter : parameters_) {
    if (parameter.segment != kStatistics && !parameter.is_frozen) count += parameter.size();
  }
  return count;
}

Range Layout::range(Segment segment, int shard, int shards) const {
  const auto start = [&](size_t index) { return size(segment) / kBlock * index / shards * kBlock; };
  return {start(shard), start(shard + 1) - start(shard)};
}

void Layout::initialize(uint64_t seed, Segment segment, size_t first,
                        std::span<float> values) const {
  for (uint32_t index = 0; index < parameters_.size(); ++index) {
    const Parameter& parameter = parameters_[index];
    if (parameter.segment != segment) continue;
    const RandomStream random(seed, Purpose::parameters, index);
    const auto& [centre, spread, given, order] = parameter.initializer;
    const Range part = overlap({first, values.size()}, parameter.range());
    if (!given.empty()) {
      const Strided places = parameter.given_places();
      // Finding a place takes divisions, so it is done once for each run.
      for (size_t at = part.first; at < part.end();) {
        const size_t element = at - parameter.offset;
        const float* from = given.as<const float>().data() + places.at(element);
        const size_t count =
            std::min<size_t>(places.extents[0] - element % places.extents[0], part.end() - at);
        for (size_t i = 0; i < count; ++i) values[at++ - first] = from[i * places.steps[0]];
      }
      continue;
    }
    RandomStream::Words words{};
    for (size_t at = part.first; at < part.end(); ++at) {
      const size_t element = at - parameter.offset;
      if (at == part.first || element % words.size() == 0)
        words = random.at(element / words.size());
      values[at - first] = centre + spread * (2 * to_unit(words[element % words.size()]) - 1);
    }
  }
}

}  // namespace troupe
