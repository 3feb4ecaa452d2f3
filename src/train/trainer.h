#pragma once

#include "model/objective.h"
#include "train/gradient_sum.h"
#include "train/optimizer.h"

namespace tvla {

/// Over the whole batch, on all ranks.
struct StepResult {
  double action_loss = 0;
  double flow_loss = 0;
  double gradient_norm = 0;  ///< Before clipping.

  /// If not, the step left the weights as they were.
  bool finite() const { return std::isfinite(gradient_norm); }
};

/// A model and its optimiser: takes training steps on samples that are already in memory.
class Trainer {
 public:
  /// `seed` starts the adapters. `ranks` outlives the trainer.
  Trainer(const ModelConfig& sizes, const HistoryNeeds& history, const StepSettings& settings, StartingValues start,
          std::uint64_t seed, const Ranks& ranks);

  /// One update from this rank's micro-batches, which are on the CPU.
  StepResult step(std::span<const Batch> batches, double rate);
  /// The action loss alone, with no update.
  double measure(std::span<const Batch> batches) const;

  const Weights& weights() const { return weights_; }
  Optimizer& optimizer() { return optimizer_; }

 private:
  Tensor count_all_targets(std::span<const Batch> batches) const;
  Losses losses_of(const Batch& batch, const Tensor& target_counts, const LayerRunner& runner) const;

  FlowSettings flow_;
  at::Device device_;
  LayerRunner runner_;
  const Ranks& ranks_;
  Weights weights_;
  Model model_;
  Optimizer optimizer_;
  GradientSum gradient_sum_;
};

/// The batch with its tensors where the model wants them.
Batch on_device(Batch batch, at::Device device);

}  // namespace tvla
