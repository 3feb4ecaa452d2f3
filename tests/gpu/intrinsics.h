#pragma once

// A stand-in for src/ops/cuda/device/intrinsics.cuh and for CUDA's own names, with which the kernels compile as C++.
// The layouts of the matrix instructions are those of the PTX manual.

#include <c10/util/BFloat16.h>
#include <c10/util/Float8_e4m3fn.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "gpu/threads.h"

#define __device__
#define __global__
#define __launch_bounds__(...)

namespace tvla::cuda {

using std::min;
using test::blockDim;
using test::blockIdx;
using test::gridDim;
using test::threadIdx;
using dim3 = test::Index;

inline void __syncthreads() { test::meet_block(); }
inline void __syncwarp() { test::share_with_warp(0); }
inline float __uint_as_float(std::uint32_t bits) { return std::bit_cast<float>(bits); }
inline float fast_log2(float x) { return std::log2(x); }
inline float fast_exp2(float x) { return std::exp2(x); }
inline float fast_reciprocal(float x) { return 1 / x; }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }

template <typename T>
T* shared_memory() {
  return static_cast<T*>(test::block_memory());
}

inline int own_lane() { return static_cast<int>(threadIdx.x % test::kLanes); }

inline float shuffle_xor(float value, int mask) { return test::share_with_warp(value)[own_lane() ^ mask]; }

inline std::uint32_t pack_bf16(float low, float high) {
  return c10::BFloat16(low).x | std::uint32_t{c10::BFloat16(high).x} << 16;
}

inline std::uint16_t pack_fp8(float low, float high) {
  const auto bits = [](float value) { return c10::Float8_e4m3fn(std::clamp(value, -448.0F, 448.0F)).x; };
  return bits(low) | bits(high) << 8;
}

struct alignas(16) Fragment {
  std::uint32_t at[4];
};

inline Fragment load_once(const Fragment* address) { return *address; }

/// A row is read as a Fragment so that UndefinedBehaviorSanitizer checks its alignment.
inline Fragment load_matrices(const void* row) {
  const Fragment* const rows = test::share_with_warp(*static_cast<const Fragment*>(row));
  Fragment own{};
  for (int matrix = 0; matrix < 4; ++matrix) own.at[matrix] = rows[8 * matrix + own_lane() / 4].at[own_lane() % 4];
  return own;
}

inline Fragment load_matrices_transposed(const void* row) {
  const Fragment* const rows = test::share_with_warp(*static_cast<const Fragment*>(row));
  const int column = own_lane() / 4;
  const auto value_in = [&](int index) { return rows[index].at[column / 2] >> column % 2 * 16 & 0xffff; };
  Fragment own{};
  for (int matrix = 0; matrix < 4; ++matrix) {
    const int first_row = 8 * matrix + own_lane() % 4 * 2;
    own.at[matrix] = value_in(first_row) | value_in(first_row + 1) << 16;
  }
  return own;
}

inline void multiply_add(float (&sums)[4], const Fragment& a, std::uint32_t b0, std::uint32_t b1) {
  struct Operands {
    Fragment a;
    std::uint32_t b[2];
  };
  const Operands* const lanes = test::share_with_warp(Operands{a, {b0, b1}});
  for (int i = 0; i < 4; ++i) {
    const int row = own_lane() / 4 + i / 2 * 8;
    const int column = own_lane() % 4 * 2 + i % 2;
    for (int k = 0; k < 16; k += 2) {
      const std::uint32_t left = lanes[row % 8 * 4 + k % 8 / 2].a.at[row / 8 + k / 8 * 2];
      const std::uint32_t right = lanes[column * 4 + k % 8 / 2].b[k / 8];
      sums[i] += __uint_as_float(left << 16) * __uint_as_float(right << 16) +
                 __uint_as_float(left & 0xffff0000) * __uint_as_float(right & 0xffff0000);
    }
  }
}

/// The copy lands as late as it may, and until then its place holds NaN.
inline void copy_async(void* to, const void* from, bool valid) {
  std::memset(to, 0xff, sizeof(Fragment));
  const Fragment value = valid ? *static_cast<const Fragment*>(from) : Fragment{};
  test::pending_copies().back().push_back({to, std::bit_cast<std::array<std::uint32_t, 4>>(value)});
}

inline void commit_copies() { test::pending_copies().emplace_back(); }

template <int kPending>
void wait_for_copies() {
  for (auto& groups = test::pending_copies(); groups.size() > kPending + 1; groups.pop_front()) {
    for (const auto& [to, value] : groups.front()) *static_cast<Fragment*>(to) = std::bit_cast<Fragment>(value);
  }
}

inline void prefetch_line(const void* /*address*/) {}
inline void wait_for_earlier_kernels() {}
inline void let_next_kernel_start() {}

}  // namespace tvla::cuda
