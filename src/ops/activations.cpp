#include "ops/activations.h"

namespace tvla {

Tensor gelu(const Tensor& x) { return at::gelu(x, "tanh"); }

Tensor geglu(const Tensor& gate_up) {
  const Tensors halves = gate_up.chunk(2, -1);
  return at::gelu(halves[0], "tanh") * halves[1];
}

}  // namespace tvla
