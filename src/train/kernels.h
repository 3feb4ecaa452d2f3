#pragma once

#include "ops/fused.h"

namespace tvla {

/// The fused ops with gradients for a device; null if this build has none. Their `pack` makes a layer that trains.
const FusedOps* training_ops(at::Device device);

/// Defining one at namespace scope gives the CPU such ops.
struct TrainingBackend {
  explicit TrainingBackend(const FusedOps& ops);
};

/// While one lives, this thread's ops run on `ops` rather than on their plain definitions, unless that is null.
class KernelScope {
 public:
  explicit KernelScope(const FusedOps* ops) : previous_(std::exchange(differentiable_ops(), ops)) {}
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;
  ~KernelScope() { differentiable_ops() = previous_; }

 private:
  const FusedOps* previous_;
};

}  // namespace tvla
