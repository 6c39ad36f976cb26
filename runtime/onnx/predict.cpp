#include "runtime/onnx/predict.h"

#include <cmath>

#include "runtime/core/error.h"
#include "runtime/core/random.h"
#include "runtime/onnx/session.h"

namespace troupe::onnx {
namespace {

bool have_rows(const Literals& outputs, int64_t rows) {
  return std::ranges::all_of(outputs, [&](const Literal& output) {
    return !output.shape.empty() && output.shape[0] == rows;
  });
}

/// Whether the outputs for a few samples start those for a larger batch.
bool agree(const Literal& few, const Literal& many) {
  if (!std::equal(few.shape.begin() + 1, few.shape.end(), many.shape.begin() + 1, many.shape.end()))
    return false;
  const std::span numbers = few.floats.as<const float>();
  float largest = 0;
  for (const float number : numbers) {
    if (std::isfinite(number)) largest = std::max(largest, std::fabs(number));
  }
  return std::equal(few.wholes.begin(), few.wholes.end(), many.wholes.begin()) &&
         std::equal(numbers.begin(), numbers.end(), many.floats.as<const float>().begin(),
                    [&](float a, float b) {
                      return a == b || (std::isnan(a) && std::isnan(b)) ||
                             std::fabs(a - b) <= 1e-4F * largest;
                    });
}

/// For a model of a fixed batch size: a session for `rows` samples, if it gives what `small` does
/// for the first `few`.
std::optional<Session> widened_session(const Model& model, const Literals& inputs,
                                       const std::vector<bool>& batched, Session& small,
                                       int64_t few, int64_t rows, Backend& backend, Use use) try {
  Session session(model, inputs, batched, rows, backend, use, Rebatch{few, rows, small.shapes()});
  const Literals expected = small.run(inputs, 0);
  const Literals actual = session.run(inputs, 0);
  if (have_rows(expected, few) && have_rows(actual, rows) &&
      std::ranges::equal(expected, actual, agree))
    return session;
  return {};
} catch (const InputError&) {
  return {};
}

/// The first batch starts with `shift` repeats of the first sample.
Literals in_batches(Session& session, const Literals& inputs, int64_t rows, int64_t shift = 0) {
  const int64_t count = inputs[0].shape[0];
  Literals all;
  for (int64_t first = -shift; first < count; first += rows) {
    const Literals outputs = session.run(inputs, first);
    if (!have_rows(outputs, rows))
      throw InputError("the model takes {} samples at a time, and its outputs have no row for each",
                       rows);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Literal& part = outputs[i];
      const int64_t width = Slabs(part.shape, 0).inner;
      if (first == -shift) {
        all.push_back({part.type, part.shape, Buffer::allocate(part.floats.size() / rows * count)});
        all[i].shape[0] = count;
      }
      const int64_t begin = std::max<int64_t>(-first, 0) * width;
      const int64_t end = std::min(rows, count - first) * width;
      if (is_float(part.type))
        std::copy_n(part.floats.as<const float>().data() + begin, end - begin,
                    all[i].floats.as<float>().data() + (first * width + begin));
      if (!is_float(part.type))
        all[i].wholes.insert(all[i].wholes.end(), part.wholes.begin() + begin,
                             part.wholes.begin() + end);
    }
  }
  return all;
}

/// Splits a prediction into batches of `rows` samples, where that cannot change its result.
struct Batcher {
  const Model& model;
  const Literals& inputs;
  const std::vector<bool>& batched;
  int64_t rows;
  Backend& backend;

  std::optional<Session> try_session(int64_t size, std::optional<Rebatch> rebatch = {}) const try {
    return Session(model, inputs, batched, size, backend, Use::as_written, std::move(rebatch));
  } catch (const InputError&) {
    return {};
  }

  /// nullopt if the model needs the inputs' values to build its graph.
  std::optional<Literals> run_dynamic() const {
    std::optional<Session> whole = try_session(inputs[0].shape[0]);
    // All samples at once may be past a limit on sizes.
    const std::optional<Session> larger = whole ? std::nullopt : try_session(rows + 1);
    std::optional<Session> part = try_session(rows);
    if (part && (whole || larger) && part->has_independent_rows(whole ? *whole : *larger))
      return in_batches(*part, inputs, rows);
    return whole ? std::optional(whole->run(inputs, 0)) : std::nullopt;
  }

  /// Variations of the first sample. The real samples may be too alike to show that rows are mixed.
  Literals make_probe(int64_t count) const {
    Literals probe = inputs;
    for (size_t i = 0; i < probe.size(); ++i) {
      if (!batched[i]) continue;
      const int64_t width = Slabs(inputs[i].shape, 0).inner;
      std::vector<float> floats;
      probe[i].shape[0] = count;
      probe[i].wholes.clear();
      for (int64_t index = 0; index < count * width; ++index) {
        const int64_t row = index / width;
        if (is_float(inputs[i].type)) {
          floats.push_back(inputs[i].floats.as<const float>()[index % width] + to_unit(mix(index)));
        } else {
          probe[i].wholes.push_back(row % 3 == 0 ? 0 : inputs[i].wholes[index % width]);
        }
      }
      probe[i].floats = Buffer::holding(std::move(floats));
    }
    return probe;
  }

  Literals run_fixed(int64_t fixed) const {
    Session small(model, inputs, batched, fixed, backend, Use::as_written);
    if (inputs[0].shape[0] > rows && fixed < rows) {
      auto wide =
          widened_session(model, inputs, batched, small, fixed, rows, backend, Use::as_written);
      const auto larger = try_session(rows + 1, Rebatch{fixed, rows + 1, small.shapes()});
      if (wide && larger && wide->has_independent_rows(*larger))
        return in_batches(*wide, inputs, rows);
    }
    Literals outputs = in_batches(small, inputs, fixed);
    if (fixed == 1) return outputs;
    const Literals probe = make_probe(2 * fixed);
    if (std::ranges::equal(outputs, in_batches(small, inputs, fixed, 1), agree) &&
        std::ranges::equal(in_batches(small, probe, fixed), in_batches(small, probe, fixed, 1),
                           agree))
      return outputs;
    throw InputError(
        "{}: the rows of its outputs depend on each other, so it takes exactly {} samples, not {}",
        model.origin, fixed, inputs[0].shape[0]);
  }
};

int64_t declared_rows(const Signature& input) {
  return input.shape && !input.shape->empty() ? input.shape->at(0) : Signature::kAny;
}

template <class Number>
void move_channels(std::span<Number> numbers, int64_t pixels, int64_t channels) {
  for (auto image = numbers.begin(); image != numbers.end(); image += pixels * channels) {
    const std::vector<Number> given(image, image + pixels * channels);
    for (int64_t i = 0; i < pixels * channels; ++i)
      image[i] = given[i % pixels * channels + i / pixels];
  }
}

void fit(Literal& given, const Signature& input) {
  const auto [moves_channels, shape] = fitting_of(given.shape, input);
  given.shape = shape;
  if (!moves_channels) return;
  given.floats = Buffer::copy_of(given.floats.as<const std::byte>());
  move_channels(given.floats.as<float>(), shape[2] * shape[3], shape[1]);
  move_channels(std::span(given.wholes), shape[2] * shape[3], shape[1]);
}

}  // namespace

Literals predict(const Model& model, Literals inputs, Backend& backend) {
  const std::vector<Signature>& signatures = model.body.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) fit(inputs[i], signatures[i]);
  const int64_t count = inputs.empty() || inputs[0].shape.empty() ? 0 : inputs[0].shape[0];
  const int64_t fixed = inputs.empty() ? Signature::kAny : declared_rows(signatures[0]);
  std::vector<bool> batched(inputs.size());
  int64_t width = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Literal& input = inputs[i];
    const int64_t rows = input.shape.empty() ? 0 : input.shape[0];
    batched[i] = element_count(input.shape) > 0 && rows > 0 && rows == count &&
                 declared_rows(signatures[i]) == fixed &&
                 std::ranges::all_of(input.wholes, [](double x) { return std::fabs(x) < 0x1p24; });
    if (batched[i]) width += Slabs(input.shape, 0).inner;
    if (!batched[i] && declared_rows(signatures[i]) != Signature::kAny &&
        declared_rows(signatures[i]) != rows)
      throw InputError("`{}` must have the shape {}, not {}", signatures[i].name,
                       signatures[i].shape_text(), to_string(input.shape));
  }
  // A batch of this size stays in the cache, and bounds the memory.
  const int64_t rows = std::clamp<int64_t>((1 << 17) / std::max<int64_t>(width, 1), 16, 256);
  const bool is_fixed = fixed != Signature::kAny;
  if (width > 0 && batched[0] && (is_fixed ? count != fixed : count > 2 * rows)) {
    const Batcher batcher{model, inputs, batched, rows, backend};
    if (is_fixed) return batcher.run_fixed(fixed);
    if (auto outputs = batcher.run_dynamic()) return std::move(*outputs);
  }
  return Session(model, inputs, std::vector<bool>(inputs.size()), 0, backend, Use::as_written)
      .run(inputs, 0);
}

Shapes shapes_to_rebatch(const Model& model, const Shape& input, Backend& backend) {
  const int64_t few = input[0];
  Literal trial{model.body.inputs[0].type, input};
  trial.shape[0] = few + 2;
  std::vector<float> numbers(element_count(trial.shape));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = to_unit(mix(i));
  if (is_float(trial.type)) trial.floats = Buffer::holding(numbers);
  for (size_t i = 0; i < numbers.size() && !is_float(trial.type); ++i)
    trial.wholes.push_back(std::round(numbers[i]));
  Session small(model, {trial}, {true}, few, backend, Use::training);
  return widened_session(model, {trial}, {true}, small, few, few + 2, backend, Use::training)
             ? small.shapes()
             : nullptr;
}

}  // namespace troupe::onnx
