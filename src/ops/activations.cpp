#include "ops/activations.h"

namespace tvla {

Tensor activate(const Tensor& x, Activation activation) {
  if (activation == Activation::none) return x;
  if (activation == Activation::gelu) return at::gelu(x, "tanh");
  const Tensors halves = x.chunk(2, -1);
  return at::gelu(halves[0], "tanh") * halves[1];
}

}  // namespace tvla
