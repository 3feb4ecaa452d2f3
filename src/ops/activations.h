#pragma once

#include "ops/tensor.h"

namespace tvla {

/// GELU is always the tanh form in pi0.5.
enum class Activation {
  none,
  gelu,
  geglu,  ///< gelu(gate) up, over a last axis that holds the gate and then the rest.
};

Tensor activate(const Tensor& x, Activation activation);

}  // namespace tvla
