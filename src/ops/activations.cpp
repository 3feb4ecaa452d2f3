#include "ops/activations.h"

#include "ops/fused.h"

namespace tvla {

Tensor activate(const Tensor& x, Activation activation) {
  if (activation == Activation::none) return x;
  if (const FusedOps* fused = fused_for(x)) return fused->activate(x, activation);
  if (activation == Activation::gelu) return at::gelu(x, "tanh");
  const Tensors halves = x.chunk(2, -1);
  return at::gelu(halves[0], "tanh") * halves[1];
}

}  // namespace tvla
