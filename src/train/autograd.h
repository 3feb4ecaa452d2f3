#pragma once

#include "model/layer_runner.h"

namespace tvla {

/// The leaves that a backward pass from `outputs` would reach.
Tensors leaves_below(const Tensors& outputs);

/// A LayerRunner that keeps only the layer's inputs, and runs it again in the backward pass. The layer's parameters
/// stay in the outer graph, so each still gets its gradient once.
Tensors run_recomputed(const LayerFunction& layer, const Tensors& inputs);

/// Calls `listener` whenever a backward pass has added to the leaf's gradient.
void on_gradient(const Tensor& leaf, std::function<void()> listener);

}  // namespace tvla
