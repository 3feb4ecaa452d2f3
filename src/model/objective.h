#pragma once

#include "model/model.h"

namespace tvla {

/// Readouts and probes are counted through the prefixes in order. Tensors are float32 unless stated.
struct Batch {
  std::vector<Prefix> prefixes;
  Tensor images;       ///< [images, size, size, 3] in [-1, 1], indexed by ImageId; unused ones are never encoded.
  Tensor actions;      ///< [readouts, horizon, action width]: normalised, and padded with zeros.
  Tensor action_mask;  ///< The same shape: 1 where the loss counts, else 0.
  Tensor noise;        ///< [readouts, draws, horizon, action width]; all draws share one pass over the prefix.
  Tensor times;        ///< [readouts, draws], on the CPU.
  Tensor flow;         ///< [probes, patches, 2], in image widths. Left undefined, no flow is predicted.
  Tensor flow_mask;    ///< [probes, patches]: 1 where the robot covers the patch, else 0.
};

struct Prediction {
  Tensor squared_error;  ///< Of the velocity, shaped like Batch::noise.
  Tensor flow;           ///< Shaped like Batch::flow; undefined if there is none.
};

struct Losses {
  Tensor action;
  Tensor flow;
  Tensor total;  ///< action + weight x flow
};

/// 0.001 + 0.999 Beta(1.5, 1)
double draw_flow_time(RandomEngine& random);

struct EncodedPrefixes {
  Context context;
  Tensor outputs;  ///< The final states of the segments that were asked to have them.
};

EncodedPrefixes encode_prefixes(const Model& model, const Batch& batch, std::span<const SegmentId> outputs = {},
                                const LayerRunner& runner = {});

Prediction predict(const Model& model, const Batch& batch, const LayerRunner& runner = {});

/// What the losses divide by: [1 + intervals], the action entries and then each interval's patches.
/// Add them up over micro-batches and ranks, and the parts' losses add up to those of the whole batch.
Tensor count_targets(const Batch& batch, const FlowSettings& flow);

Losses losses(const Prediction& prediction, const Batch& batch, const Tensor& target_counts, const FlowSettings& flow);

}  // namespace tvla
