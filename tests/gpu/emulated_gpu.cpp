#include "gpu/emulated_gpu.h"

#include "gpu/intrinsics.h"

#include "ops/cuda/kernels/all.cuh"

namespace tvla::test {

void EmulatedLauncher::launch(const cuda::KernelCall& call, at::Device /*device*/) const {
  const auto launch = [&](auto kernel, const cuda::Grid& grid, const auto& arguments) {
    if (grid.shared_bytes > card_.shared_bytes) throw std::logic_error("more shared memory than the card has");
    TapedCpu::run([=] { run_grid(grid.blocks, grid.threads, grid.shared_bytes, [&] { kernel(arguments); }); });
  };
  std::visit([&](const auto& arguments) { cuda::launch_kernel(arguments, launch); }, call);
}

}  // namespace tvla::test
