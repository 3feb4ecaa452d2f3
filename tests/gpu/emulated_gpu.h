#pragma once

#include "gpu/tape.h"
#include "ops/cuda/backend.h"

namespace tvla::test {

/// Runs the source of the CUDA kernels on the CPU, or puts each launch on the tape if one is being recorded.
class EmulatedLauncher : public cuda::Launcher {
 public:
  explicit EmulatedLauncher(cuda::Card card = {}) : card_(card) {}

  cuda::Card card(at::Device /*device*/) const override { return card_; }
  void launch(const cuda::KernelCall& call, at::Device device) const override;

 private:
  cuda::Card card_;
};

/// While one lives, the CPU acts and trains as a GPU does: on the CUDA backend, and through graphs.
class EmulatedGpu {
 public:
  explicit EmulatedGpu(std::unique_ptr<const cuda::Launcher> launcher = std::make_unique<EmulatedLauncher>())
      : launcher_(std::move(launcher)), backend_(cuda::make_backend(*launcher_)), taped_(backend_.get()) {}

 private:
  std::unique_ptr<const cuda::Launcher> launcher_;
  std::unique_ptr<const Ops> backend_;
  TapedCpu taped_;
};

}  // namespace tvla::test
