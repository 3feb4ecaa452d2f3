#pragma once

#include <cstddef>
#include <cstdint>

// Highway compiles the kernels once for each instruction set. Those left out would gain nothing here.
#define HWY_DISABLED_TARGETS (HWY_SSE2 | HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)

// Vector kernels over one row of numbers. All arithmetic is float32.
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

/// `quantize` takes rows that are a multiple of this long.
inline constexpr std::int64_t kHadamardUnit = 128;

struct Simd {
  /// out = factor x
  void (*scale)(Values x, float factor, Values out, std::int64_t n);
  /// out = x + gate update; any of x and gate may be left out.
  void (*add)(Values x, Values update, Values gate, Values out, std::int64_t n);
  /// out = gelu(x) factor; the factor may be left out.
  void (*gelu)(Values x, Values factor, Values out, std::int64_t n);
  void (*layer_norm)(Values x, Values weight, Values bias, float epsilon, Values out, std::int64_t n);
  /// out = x / rms(x) (1 + scale) + shift; the shift may be left out.
  void (*rms_norm)(Values x, Values scale, Values shift, float epsilon, Values out, std::int64_t n);
  /// Turns the pairs (x[j], x[j + half]).
  void (*rotate)(Values x, const float* cos, const float* sin, Values out, std::int64_t half);
  /// out = exp(scale (x - max x)); returns its sum.
  float (*exponentials)(Values x, float scale, Values out, std::int64_t n);

  /// Multiplies x by `gains`, pads it to `padded`, mixes it by a Hadamard transform (not normalised; see
  /// `hadamard_size`) in `work`, and rounds it to `zero` + [-`largest`, `largest`]. Returns the value of one step.
  float (*quantize)(Values x, const float* gains, std::int64_t n, std::int64_t padded, float* work, int largest,
                    int zero, std::uint8_t* out);
  /// In place, from int32 to float32: (sums - offsets) row_step column_steps.
  void (*dequantize)(float* sums, const std::int32_t* offsets, float row_step, const float* column_steps,
                     std::int64_t n);
};

/// The transform acts on blocks of this many values.
constexpr std::int64_t hadamard_size(std::int64_t padded) {
  constexpr std::int64_t kLargest = 4096;  // floats that stay in the first-level cache
  return (padded & -padded) < kLargest ? padded & -padded : kLargest;
}

/// For the best instruction set that this processor has.
const Simd& simd();

}  // namespace tvla::cpu
