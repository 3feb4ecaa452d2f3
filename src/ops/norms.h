#pragma once

#include "ops/tensor.h"

namespace tvla {

// `x` is the float32 residual stream, [tokens, width]. The norms compute in float32 and answer in `type`.
//
// A modulation is float32: either a scale alone, [1, width], or adaRMS's scale, shift and gate, [groups, 3 x width],
// where each row serves an equal run of the tokens.

inline constexpr double kNormEpsilon = 1e-6;

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, at::ScalarType type);

/// x / rms(x) (1 + scale) + shift
Tensor rms_norm(const Tensor& x, const Tensor& modulation, at::ScalarType type);

/// x + gate update. Without a gate in `modulation`, or with none at all, the gate is one.
Tensor add_update(const Tensor& x, const Tensor& update, const Tensor& modulation = {});

}  // namespace tvla
