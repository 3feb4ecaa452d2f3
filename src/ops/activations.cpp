#include "ops/activations.h"

#include "ops/ops.h"

namespace tvla {

Tensor Ops::activate(const Tensor& x, Activation activation) const {
  if (activation == Activation::gelu) return at::gelu(x, "tanh");
  const Tensors halves = x.chunk(2, -1);
  return at::gelu(halves[0], "tanh") * halves[1];
}

Tensor activate(const Tensor& x, Activation activation) {
  return activation == Activation::none ? x : ops_for(x).activate(x, activation);
}

}  // namespace tvla
