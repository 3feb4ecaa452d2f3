#pragma once

#include <cstddef>
#include <cstdint>

// Highway compiles the kernels once for each instruction set. Those left out would gain nothing here.
#define HWY_DISABLED_TARGETS (HWY_SSE2 | HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)

// Vector kernels over rows of numbers. All arithmetic is float32.
namespace tvla::cpu {

/// A pointer to float32 or bf16 values. A null one stands for an operand that is left out.
struct Values {
  void* data = nullptr;
  bool bf16 = false;

  Values() = default;
  Values(const float* floats) : data(const_cast<float*>(floats)) {}
  Values(const void* start, bool is_bf16) : data(const_cast<void*>(start)), bf16(is_bf16) {}

  explicit operator bool() const { return data != nullptr; }
  Values operator+(std::int64_t count) const {
    return {data == nullptr ? nullptr : static_cast<std::byte*>(data) + count * (bf16 ? 2 : 4), bf16};
  }
};

/// Consecutive rows of float32 sums, and a bias for each column if there is one.
struct Sums {
  float* values = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  const float* bias = nullptr;
};

/// `mix` makes rows that are a multiple of this long.
inline constexpr std::int64_t kHadamardUnit = 128;

struct Simd {
  /// out = factor x
  void (*scale)(Values x, float factor, Values out, std::int64_t n);
  /// out = x + gate update; any of x and gate may be left out.
  void (*add)(Values x, Values update, Values gate, Values out, std::int64_t n);
  /// out = gelu(x) factor; the factor may be left out.
  void (*gelu)(Values x, Values factor, Values out, std::int64_t n);
  /// Rows of `out`, `stride` apart = x, or gelu(x) factor; the factor may have no values.
  void (*finish)(const Sums& x, bool gelu, const Sums& factor, Values out, std::int64_t stride);
  void (*layer_norm)(Values x, Values weight, Values bias, float epsilon, Values out, std::int64_t n);
  /// out = x / rms(x) (1 + scale) + shift; the shift may be left out.
  void (*rms_norm)(Values x, Values scale, Values shift, float epsilon, Values out, std::int64_t n);
  /// Turns the pairs (x[j], x[j + half]).
  void (*rotate)(Values x, const float* cos, const float* sin, Values out, std::int64_t half);
  /// Raises `highest` to the largest of x, then out = exp(scale (x - highest)); returns its sum. `out` may be x.
  float (*exponentials)(const float* x, float scale, float& highest, Values out, std::int64_t n);

  float (*dot)(const float* x, const float* y, std::int64_t n);

  /// Multiplies x by `gains`, pads it to `padded`, and mixes it by a Hadamard transform (not normalised; see
  /// `hadamard_size`).
  void (*mix)(Values x, const float* gains, std::int64_t n, std::int64_t padded, float* out);
  /// x -= share common, if there is one. Returns the largest magnitude left, or NaN if there is any.
  float (*subtract)(float* x, float share, const float* common, std::int64_t n);
  /// out = `zero` + x / step, rounded; x keeps what the rounding lost.
  void (*quantize)(float* x, float step, int zero, std::uint8_t* out, std::int64_t n);
  /// In place, from int32 to float32: (sums - offsets) column_steps row_steps + common shares, if there is a `common`.
  void (*dequantize)(const Sums& sums, const std::int32_t* offsets, const float* column_steps, const float* row_steps,
                     const float* common, const float* shares);
  /// The dot product of x with n numbers of two bits. Byte j holds numbers j, j + n/4, j + n/2 and j + 3n/4, lowest
  /// first.
  std::int32_t (*dot_crumbs)(const std::uint8_t* crumbs, const std::int8_t* x, std::int64_t n);
};

/// The transform acts on blocks of this many values.
constexpr std::int64_t hadamard_size(std::int64_t padded) {
  constexpr std::int64_t kLargest = 4096;  // floats that stay in the first-level cache
  return (padded & -padded) < kLargest ? padded & -padded : kLargest;
}

/// For the best instruction set that this processor has.
const Simd& simd();

}  // namespace tvla::cpu
