#pragma once

// Every kernel, each with a `launch_kernel(call, launch)` that picks its variant and grid. Include the intrinsics
// first: device/intrinsics.cuh for a GPU, or the tests' stand-in.

#include "ops/cuda/kernels/attention.cuh"
#include "ops/cuda/kernels/gradients.cuh"
#include "ops/cuda/kernels/product.cuh"
#include "ops/cuda/kernels/rows.cuh"
#include "ops/cuda/kernels/small.cuh"
