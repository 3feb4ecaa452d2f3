#pragma once

#include "ops/fused.h"
#include "ops/recorder.h"

namespace tvla::test {

/// While one lives, a policy loaded on the CPU runs as it would on a GPU: on the plain ops, through recorded graphs.
///
/// A graph is a tape of LibTorch calls under the rules of a CUDA graph. It replays into the same memory, knows nothing
/// of what the host did while it was recorded, and refuses to record a read of a tensor's value.
class TapedCpu {
 public:
  TapedCpu();
  TapedCpu(const TapedCpu&) = delete;
  ~TapedCpu();

  /// Since the program began.
  static int recordings();
  static int replays();

 private:
  const FusedOps* fused_ = std::exchange(fused_ops(at::kCPU), nullptr);
};

}  // namespace tvla::test
