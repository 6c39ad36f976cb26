#pragma once

#include <map>

#include "runtime/job/job.h"
#include "runtime/training/step_runner.h"

namespace troupe {

/// What a Trainer needs to know of a model and its data.
struct Lesson {
  const Plan& plan;
  const Layout& layout;
  std::function<Step(Backend&, int64_t batch_size, Precision)> make_step;
  Buffer images;  ///< If the steps gather from any.
};

/// Gives a Trainer the batches of a lease.
class Feeder {
 public:
  virtual ~Feeder() = default;

  /// Writes the step's inputs and targets.
  virtual void fill(uint64_t batch, const Step& step) = 0;
  /// The step has run. Its inputs' gradients count toward the lease's with this weight.
  virtual void collect(uint64_t /*batch*/, const Step& /*step*/, float /*weight*/) {}
};

/// Throws RunError, naming the batch, unless a sum of its loss and its gradient is finite.
void require_finite_batch(double sum, uint64_t batch, const Plan& plan);
float clip_factor_for(double norm, std::optional<double> clip_norm);

/// Computes the gradient of a lease: clipped, checked, and in buffers that can be sent as they are.
class Trainer {
 public:
  struct Options {
    Precision precision;
    bool pushes_from_host = true;  ///< Else the shards can read the back end's own memory.
  };

  /// Compiles for each batch size that the job has.
  Trainer(Backend& backend, const Lesson& lesson, const Job& job, const Options& options,
          const Clock& clock);

  const StepFields& fields_for(uint64_t batch) const { return step_for(batch).fields; }
  Trained train(uint64_t lease, const std::vector<Share>& shares, Feeder& feeder);

 private:
  const Step& step_for(uint64_t batch) const { return steps_.at(plan_.places_of(batch).count); }
  /// Adds the batch's samples and loss to `trained`, and returns its clip factor.
  float run_batch(uint64_t batch, Feeder& feeder, const Values& gradient, Trained& trained);
  void run_batches(uint64_t lease, Feeder& feeder, Trained& trained);
  Values allocate_values(DType wire);

  Backend& backend_;
  const Plan& plan_;
  const Layout& layout_;
  const Clock& clock_;
  DType wire_;
  std::optional<double> clip_norm_;
  RandomStream dropout_keys_;
  StepRunner runner_;
  std::map<size_t, Step> steps_;
  /// One for each segment: a step leaves the gaps between tensors alone, and they must stay zero.
  std::vector<BufferPool> pools_;
  Values one_batch_;  ///< These two serve leases of several batches.
  Values sum_;
};

}  // namespace troupe
