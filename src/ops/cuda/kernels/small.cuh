#pragma once

// The kernels before and after the transformers: fitting a frame, and a step of sampling.

#include "ops/cuda/kernels/common.cuh"

namespace tvla::cuda {
namespace {

constexpr int kSmallThreads = 128;

/// A thread makes one pixel. It filters each of its source rows across and then those results down, so its rounding
/// is that of two passes over the image.
template <typename Weight>
__global__ void __launch_bounds__(kSmallThreads) resample_kernel(ResampleCall call) {
  wait_for_inputs();
  const int pixel = blockIdx.x * kSmallThreads + threadIdx.x;
  if (pixel >= call.side * call.side) return;
  float* const out = call.out + 3 * pixel;
  const int x = pixel % call.side - call.across.padding;
  const int y = pixel / call.side - call.down.padding;
  if (x < 0 || x >= call.across.outputs || y < 0 || y >= call.down.outputs) {
    for (int channel = 0; channel < 3; ++channel) out[channel] = call.padding;
    return;
  }

  const auto finish = [&](Weight sum) {
    if constexpr (std::is_integral_v<Weight>) return (sum + (1 << (call.fraction_bits - 1))) >> call.fraction_bits;
    return sum;
  };
  const Weight* const across = static_cast<const Weight*>(call.across.weights) + x * call.across.taps;
  const Weight* const down = static_cast<const Weight*>(call.down.weights) + y * call.down.taps;
  const std::uint8_t* source =
      call.frame + 3 * (std::int64_t{call.down.first[y]} * call.frame_width + call.across.first[x]);
  Weight sums[3] = {};
  for (int row = 0; row < call.down.taps; ++row, source += 3 * call.frame_width) {
    Weight row_sums[3] = {};
    for (int tap = 0; tap < call.across.taps; ++tap) {
      for (int channel = 0; channel < 3; ++channel) row_sums[channel] += across[tap] * source[3 * tap + channel];
    }
    for (int channel = 0; channel < 3; ++channel) sums[channel] += down[row] * finish(row_sums[channel]);
  }
  for (int channel = 0; channel < 3; ++channel)
    out[call.reverses_channels ? 2 - channel : channel] = static_cast<float>(finish(sums[channel])) / 255 * 2 - 1;
}

template <typename Launch>
void launch_kernel(const ResampleCall& call, const Launch& launch) {
  const Grid grid{dim3(ceil_div(call.side * call.side, kSmallThreads)), kSmallThreads};
  launch(call.fraction_bits > 0 ? resample_kernel<int> : resample_kernel<float>, grid, call);
}

__global__ void __launch_bounds__(kSmallThreads) euler_kernel(EulerCall call) {
  wait_for_inputs();
  const int in_chunk = blockIdx.y * kSmallThreads + threadIdx.x;
  if (in_chunk >= call.horizon * call.width) return;
  const std::int64_t index = std::int64_t{blockIdx.x} * call.horizon * call.width + in_chunk;
  const float x = call.x[index];
  float velocity = call.velocity[index];
  if (call.target != nullptr)
    velocity -=
        call.strength * call.weights[in_chunk / call.width] * (call.target[in_chunk] - (x - call.time * velocity));
  call.out[index] = x - call.size * velocity;
}

template <typename Launch>
void launch_kernel(const EulerCall& call, const Launch& launch) {
  launch(euler_kernel, {dim3(call.chunks, ceil_div(call.horizon * call.width, kSmallThreads)), kSmallThreads}, call);
}

}  // namespace
}  // namespace tvla::cuda
