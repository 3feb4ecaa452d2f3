#pragma once

#include <cuda_runtime_api.h>

#include "ops/cuda/kernel_calls.h"

namespace tvla::cuda {

/// Queues one kernel on the current device. If `overlaps`, it may start while the kernels before it still run, which
/// needs compute capability 9.0.
cudaError_t launch_on_stream(const KernelCall& call, cudaStream_t stream, bool overlaps, int most_shared_bytes);

}  // namespace tvla::cuda
