#pragma once

#include <troupe/optimizer.h>

#include <optional>
#include <vector>

#include "runtime/core/buffer_pool.h"
#include "runtime/graph/backend.h"
#include "runtime/params/values.h"

namespace troupe {

/// What one lease adds to the model, for one shard.
struct Gradient {
  Values values;  ///< Means over the samples.
  uint32_t samples = 0;
  float clip_factor = 1;
};

/// One shard's share of the parameters, with its optimizer state, on any back end.
class ParameterStore {
 public:
  /// A user's optimizer takes the place of `rule`, and needs a back end in host memory.
  ParameterStore(std::unique_ptr<Backend> backend, const Layout& layout, int shard, int shards,
                 const UpdateRule& rule, Optimizer* users_optimizer = nullptr);

  /// Replaces all state, and forgets gradients that were added but not applied.
  void load(const StretchSource& source);
  /// Copies all state to host memory that the store keeps, and overwrites on the next call.
  const std::vector<Stretch>& capture();

  /// Whether `values` has the size of this share.
  bool fits(const Values& values) const;

  /// Adds to the mean, weighted by samples, that the next update applies.
  void add(Gradient gradient);

  struct Step {
    uint64_t update = 0;  ///< How many came before.
    double rate = 0;
    double gradient_factor = 1;
    uint64_t batch_count = 0;  ///< How many the running statistics move by.
  };
  void apply(const Step& step);

  /// The values now, or before the last update. Nothing ever changes the buffers handed out.
  const Values& current(DType wire);
  const Values& previous(DType wire);

 private:
  struct Run {
    Range range;  ///< Within the share.
    bool is_frozen;
    double momentum;
  };
  struct Share {
    Range range;
    std::vector<Run> runs;
    std::vector<Buffer> planes;
    Buffer sum;  ///< Of the gradients added, once there is more than one.
  };
  /// One version of the values, as f32 and as bf16, each made when first asked for.
  using Snapshots = std::array<std::optional<Values>, 2>;

  Values take_values(DType wire);
  Values converted(const Values& from, DType wire);
  Array local(const Array& array);
  void add_to_sums(const Gradient& gradient, Backend::Write write);
  void update_share(Segment segment, const Step& step, const Array& gradient, float factor,
                    const Array& snapshot);
  void update_by_user(const Share& share, Range range, const Step& step, const Array& gradient,
                      float factor);
  void finish();

  std::unique_ptr<Backend> backend_;
  UpdateRule rule_;
  Optimizer* users_optimizer_;
  BufferPool pool_;
  PerSegment<Share> shares_;
  std::vector<Stretch> captured_;
  std::vector<Buffer> in_transit_;

  std::optional<Gradient> first_added_;
  uint64_t added_samples_ = 0;
  DType last_wire_ = DType::f32;
  Snapshots current_;
  Snapshots previous_;
};

}  // namespace troupe
