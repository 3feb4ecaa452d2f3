#pragma once

#include "ops/tensor.h"

namespace tvla {

/// One step of sampling, from flow time `time` down to `time - size`.
struct EulerStep {
  double time = 0;
  double size = 0;
  /// Real-time chunking's guidance, if these are defined: [horizon, action width] and [horizon, 1].
  Tensor target;
  Tensor weights;
  double strength = 0;
};

/// x - size (velocity - strength weights (target - (x - time velocity))), on float32 [chunks, horizon, action width].
Tensor euler_step(const Tensor& x, const Tensor& velocity, const EulerStep& step);

}  // namespace tvla
