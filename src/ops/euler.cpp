#include "ops/euler.h"

#include "ops/ops.h"

namespace tvla {

Tensor Ops::euler_step(const Tensor& x, const Tensor& velocity, const EulerStep& step) const {
  if (!step.target.defined()) return at::sub(x, velocity, step.size);
  const Tensor predicted = x - step.time * velocity;
  return at::sub(x, velocity - step.strength * step.weights * (step.target - predicted), step.size);
}

Tensor euler_step(const Tensor& x, const Tensor& velocity, const EulerStep& step) {
  return ops_for(x).euler_step(x, velocity, step);
}

}  // namespace tvla
