#pragma once

#include "ops/tensor.h"

namespace tvla {

/// The tanh form, which is the only one in pi0.5.
Tensor gelu(const Tensor& x);

/// gelu(gate) up, for [tokens, 2 x width] with the gate first.
Tensor geglu(const Tensor& gate_up);

}  // namespace tvla
