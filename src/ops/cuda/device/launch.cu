#include "ops/cuda/device/launch.h"

#include "ops/cuda/device/intrinsics.cuh"

#include "ops/cuda/kernels/all.cuh"

namespace tvla::cuda {

cudaError_t launch_on_stream(const KernelCall& call, cudaStream_t stream, bool overlaps, int most_shared_bytes) {
  cudaError_t status = cudaErrorInvalidConfiguration;
  const auto launch = [&](auto kernel, const Grid& grid, const auto& arguments) {
    status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes);
    if (status != cudaSuccess) return;
    // Two kernels share a multiprocessor only if they divide its memory between L1 and shared memory alike.
    cudaLaunchAttribute attributes[2] = {{.id = cudaLaunchAttributePreferredSharedMemoryCarveout},
                                         {.id = cudaLaunchAttributeProgrammaticStreamSerialization}};
    attributes[0].val.sharedMemCarveout = cudaSharedmemCarveoutMaxShared;
    attributes[1].val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{.gridDim = grid.blocks,
                                    .blockDim = dim3(grid.threads),
                                    .dynamicSmemBytes = static_cast<std::size_t>(grid.shared_bytes),
                                    .stream = stream,
                                    .attrs = attributes,
                                    .numAttrs = overlaps ? 2U : 0U};
    status = cudaLaunchKernelEx(&config, kernel, arguments);
  };
  std::visit([&](const auto& arguments) { launch_kernel(arguments, launch); }, call);
  return status;
}

}  // namespace tvla::cuda
