#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>

#include "runtime/core/tensor.h"
#include "runtime/graph/sieve.h"
#include "runtime/graph/updates/update_rule.h"

namespace troupe {

class Graph;

/// A graph compiled for one back end, which it must not outlive.
class Program {
 public:
  virtual ~Program() = default;

  /// Runs on the back end's stream, and allocates nothing. Buffers are indexed by Port::slot; each
  /// lies in host memory or in a GPU's that the back end can reach, aligned to its elements, and
  /// may be another from run to run. Output bytes that no value covers keep their value or become
  /// zero.
  virtual void run(std::span<const Buffer> inputs, std::span<const Buffer> outputs) = 0;
};

/// One optimizer update of a run of values. All of it lies in the back end's own memory.
struct Update {
  UpdateRule rule;  ///< Already prepared.
  Array gradient;
  float gradient_scale = 1;
  Buffer values;                          ///< f32, changed in place.
  std::array<Buffer, kMaxStates> states;  ///< f32, changed in place; as many as the rule keeps.
  Array snapshot;                         ///< Receives the new values too.
};

/// One CPU thread team or one GPU stream. One thread uses it at a time, though not always the same
/// thread. Work runs in the order given and may still be under way when a call returns: keep its
/// buffers, and show them to nobody, until `finish`. An element's result from `update` or `scale`
/// does not depend on where it lies in its array.
class Backend {
 public:
  virtual ~Backend() = default;

  /// For people, as "cpu (AVX-512, 2 threads)".
  virtual std::string description() const = 0;
  virtual bool has_fast_bf16() const = 0;
  virtual bool has_tf32() const = 0;
  virtual MemoryId memory() const = 0;

  /// Zeroed bytes in the back end's own memory. Buffers may outlive the back end.
  virtual Buffer allocate(size_t bytes) = 0;
  /// Zeroed host bytes that the back end can transfer quickly.
  virtual Buffer allocate_host(size_t bytes) = 0;
  /// The form in which programs best read `constant`, a large host buffer that never changes.
  virtual Buffer make_resident(const Buffer& constant) = 0;

  virtual std::unique_ptr<Program> compile(const Graph& graph) = 0;
  /// For `count` items, at least one. The sieve must not outlive the back end.
  virtual std::unique_ptr<Sieve> make_sieve(size_t count, size_t width) = 0;

  /// Copies between buffers of equal size, wherever they lie.
  virtual void copy(const Buffer& to, const Buffer& from) = 0;
  /// to = from * factor, or to += from * factor. Both are f32 or bf16, in the back end's memory.
  enum class Write : uint8_t { replace, add };
  virtual void scale(const Array& to, const Array& from, float factor, Write write) = 0;
  virtual void update(const Update& update) = 0;

  /// Waits for all work given so far.
  virtual void finish() = 0;
};

/// What the back ends that compute in host memory have in common.
class HostBackend : public Backend {
 public:
  bool has_tf32() const final { return false; }
  MemoryId memory() const final { return kHostMemory; }
  Buffer allocate(size_t bytes) final { return Buffer::allocate(bytes); }
  Buffer allocate_host(size_t bytes) final { return Buffer::allocate(bytes); }
  Buffer make_resident(const Buffer& constant) final { return constant; }
  void copy(const Buffer& to, const Buffer& from) final {
    std::copy_n(from.data(), from.size(), to.data());
  }
  void finish() final {}
};

}  // namespace troupe
