#include "ops/cpu/simd.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/cpu/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
// After foreach_target.h:
#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tvla::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

constexpr hn::RebindToSigned<Floats> kInts;
constexpr hn::Rebind<std::uint8_t, Floats> kBytes;

void scale(Values x, float factor, Values out, std::int64_t n) {
  for_lanes(n, [&](Lanes at) HWY_ATTR { at.store(at(x) * all(factor), out); });
}

void add(Values x, Values update, Values gate, Values out, std::int64_t n) {
  for_lanes(n, [&](Lanes at)
                   HWY_ATTR { at.store(hn::MulAdd(at(update), gate ? at(gate) : all(1), x ? at(x) : all(0)), out); });
}

// 2^x to 1e-4: far finer than bf16, at half the work of the exact one.
HWY_INLINE Vector rough_power_of_two(Vector x) {
  const Vector rounder = all(0x1.8p23F);  // adding it leaves the nearest integer in the low bits
  const Vector clamped = hn::Clamp(x, all(-100), all(100));
  const Vector whole = clamped + rounder;
  const Vector f = clamped - (whole - rounder);
  // NOLINTNEXTLINE(modernize-use-std-numbers): a minimax fit, whose linear term is only near ln 2
  constexpr float kFit[] = {0.9999281F, 0.6932610F, 0.2426111F, 0.0551716F};
  const Vector power =
      hn::MulAdd(hn::MulAdd(hn::MulAdd(f, all(kFit[3]), all(kFit[2])), f, all(kFit[1])), f, all(kFit[0]));
  return hn::BitCast(kFloats, hn::BitCast(kInts, power) + hn::ShiftLeft<23>(hn::BitCast(kInts, whole)));
}

/// gelu(x) factor, as exactly as `out` needs it.
HWY_INLINE Vector gelu_times(Vector x, Vector factor, Values out) {
  const Vector u = x * hn::MulAdd(x * x, all(kGeluCubic), all(kGeluLinear));
  return x * factor /
         (all(1) + (out.bf16 ? rough_power_of_two(u * all(std::numbers::log2e_v<float>)) : exponential(u)));
}

void gelu(Values x, Values factor, Values out, std::int64_t n) {
  for_lanes(n, [&](Lanes at) HWY_ATTR { at.store(gelu_times(at(x), factor ? at(factor) : all(1), out), out); });
}

void finish(const Sums& sums, bool gelu, const Sums& factors, Values out, std::int64_t stride) {
  const Sums x = sums;  // copies, which no store can change
  const Sums factor = factors;
  for (std::int64_t row = 0; row < x.rows; ++row, out = out + stride) {
    for_lanes(x.columns, [&](Lanes at) HWY_ATTR {
      const auto biased = [&](const Sums& of) HWY_ATTR {
        return at(of.values + row * x.columns) + (of.bias != nullptr ? at(of.bias) : all(0));
      };
      at.store(gelu ? gelu_times(biased(x), factor.values != nullptr ? biased(factor) : all(1), out) : biased(x), out);
    });
  }
}

void layer_norm(Values x, Values weight, Values bias, float epsilon, Values out, std::int64_t n) {
  const Vector mean = all(sum_of(n, [&](Lanes at) HWY_ATTR { return at(x); }) / n);
  const float variance = sum_of(n, [&](Lanes at) HWY_ATTR { return (at(x) - mean) * (at(x) - mean); }) / n;
  const Vector inverse = all(1 / std::sqrt(variance + epsilon));
  for_lanes(n, [&](Lanes at) HWY_ATTR { at.store(hn::MulAdd((at(x) - mean) * inverse, at(weight), at(bias)), out); });
}

void rms_norm(Values x, Values scale, Values shift, float epsilon, Values out, std::int64_t n) {
  const Vector inverse = all(1 / std::sqrt(sum_of(n, [&](Lanes at) HWY_ATTR { return at(x) * at(x); }) / n + epsilon));
  for_lanes(n, [&](Lanes at) HWY_ATTR {
    at.store(hn::MulAdd(at(x) * inverse, all(1) + at(scale), shift ? at(shift) : all(0)), out);
  });
}

void rotate(Values x, const float* cos, const float* sin, Values out, std::int64_t half) {
  for_lanes(half, [&](Lanes at) HWY_ATTR {
    const Vector first = at(x);
    const Vector second = at(x + half);
    at.store(hn::NegMulAdd(second, at(sin), first * at(cos)), out);
    at.store(hn::MulAdd(first, at(sin), second * at(cos)), out + half);
  });
}

float exponentials(const float* x, float scale, float& highest, Values out, std::int64_t n) {
  Vector peak = all(highest);
  for_lanes(n, [&](Lanes at) HWY_ATTR { peak = hn::Max(peak, at.or_else(at(x), peak)); });
  peak = all(highest = hn::ReduceMax(kFloats, peak));
  const Vector factor = all(out.bf16 ? scale * std::numbers::log2e_v<float> : scale);
  return sum_of(n, [&](Lanes at) HWY_ATTR {
    const Vector logit = (at(x) - peak) * factor;
    const Vector weight = out.bf16 ? rough_power_of_two(logit) : exponential(logit);
    at.store(weight, out);
    return hn::MulAdd(logit, all(0), weight);  // carries a NaN into the sum
  });
}

HWY_INLINE Vector hadamard_within(Vector v) {
  const auto lane = hn::Iota(kInts, 0);
  HWY_UNROLL(4)
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const auto bit = hn::Set(kInts, distance);
    const Vector sign = hn::IfThenElse(hn::RebindMask(kFloats, hn::TestBit(lane, bit)), all(-1), all(1));
    v = hn::MulAdd(v, sign, hn::TableLookupLanes(v, hn::IndicesFromVec(kFloats, hn::Xor(lane, bit))));
  }
  return v;
}

// Mixes `Count` vectors that lie `distance` apart, throughout a block.
template <int Count>
HWY_INLINE void hadamard_across(float* block, std::int64_t size, std::int64_t distance) {
  for (float* group = block; group != block + size; group += Count * distance) {
    for (float* first = group; first != group + distance; first += kLanes) {
      Vector v[Count];
      for (int i = 0; i < Count; ++i) v[i] = hn::LoadU(kFloats, first + i * distance);
      HWY_UNROLL(3)
      for (int bit = 1; bit < Count; bit *= 2) {
        HWY_UNROLL(8)
        for (int i = 0; i < Count; ++i) {
          if ((i & bit) != 0) continue;
          const Vector sum = v[i] + v[i + bit];
          v[i + bit] = v[i] - v[i + bit];
          v[i] = sum;
        }
      }
      for (int i = 0; i < Count; ++i) hn::StoreU(v[i], kFloats, first + i * distance);
    }
  }
}

float dot(const float* x, const float* y, std::int64_t n) {
  return sum_of(n, [&](Lanes at) HWY_ATTR { return at(x) * at(y); });
}

void mix(Values x, const float* gains, std::int64_t n, std::int64_t padded, float* out) {
  const std::int64_t size = hadamard_size(padded);
  for (std::int64_t start = 0; start < padded; start += size) {
    float* const block = out + start;
    const std::int64_t real = std::clamp<std::int64_t>(n - start, 0, size);
    std::fill(block + real, block + size, 0);
    for_lanes(real, [&](Lanes at) HWY_ATTR {
      hn::StoreU(hadamard_within(at(x + start) * at(gains + start)), kFloats, block + at.index);
    });
    std::int64_t distance = kLanes;
    for (; 8 * distance <= size; distance *= 8) hadamard_across<8>(block, size, distance);
    if (4 * distance == size) hadamard_across<4>(block, size, distance);
    if (2 * distance == size) hadamard_across<2>(block, size, distance);
  }
}

float subtract(float* x, float share, const float* common, std::int64_t n) {
  auto peak = hn::Zero(kInts);  // compared as integers, under which NaN is the largest of all
  for_lanes(n, [&](Lanes at) HWY_ATTR {
    if (common != nullptr) at.store(hn::NegMulAdd(all(share), at(common), at(x)), x);
    peak = hn::Max(peak, hn::BitCast(kInts, hn::Abs(at(x))));
  });
  return hwy::BitCastScalar<float>(hn::ReduceMax(kInts, peak));
}

void quantize(float* x, float step, int zero, std::uint8_t* out, std::int64_t n) {
  const Vector inverse = all(step > 0 ? 1 / step : 0);
  for_lanes(n, [&](Lanes at) HWY_ATTR {
    const auto level = hn::NearestInt(at(x) * inverse);
    at.store(hn::NegMulAdd(hn::ConvertTo(kFloats, level), all(step), at(x)), x);
    const auto shifted = hn::BitCast(hn::RebindToUnsigned<Floats>(), level + hn::Set(kInts, zero));
    hn::StoreU(hn::TruncateTo(kBytes, shifted), kBytes, out + at.index);
  });
}

void dequantize(const Sums& sums, const std::int32_t* offsets, const float* column_steps, const float* row_steps,
                const float* common, const float* shares) {
  for (std::int64_t row = 0; row < sums.rows; ++row) {
    float* const values = sums.values + row * sums.columns;
    const Vector step = all(row_steps[row]);
    const Vector share = all(shares[row]);
    for_lanes(sums.columns, [&](Lanes at) HWY_ATTR {
      const auto exact = hn::BitCast(kInts, at(values)) - hn::BitCast(kInts, at({offsets, false}));
      const Vector own = hn::ConvertTo(kFloats, exact) * step * at(column_steps);
      at.store(common != nullptr ? hn::MulAdd(share, at(common), own) : own, values);
    });
  }
}

std::int32_t dot_crumbs(const std::uint8_t* crumbs, const std::int8_t* x, std::int64_t n) {
  constexpr hn::Repartition<std::uint8_t, Floats> kUnsigned;
  constexpr hn::Repartition<std::int8_t, Floats> kSigned;
  constexpr std::int64_t kAhead = 2048;  // bytes; the next rows follow this one
  const std::int64_t quarter = n / 4;
  hn::Vec<decltype(kInts)> sums[4] = {hn::Zero(kInts), hn::Zero(kInts), hn::Zero(kInts), hn::Zero(kInts)};
  for_lanes(quarter / 4, [&](Lanes at) HWY_ATTR {  // four bytes to a lane
    const std::int64_t first = 4 * at.index;
    hwy::Prefetch(crumbs + first + kAhead);
    const auto bytes = hn::BitCast(hn::RebindToUnsigned<Floats>(), at({crumbs, false}));
    HWY_UNROLL(4)
    for (int part = 0; part < 4; ++part) {
      sums[part] = hn::SumOfMulQuadAccumulate(
          kInts, hn::BitCast(kUnsigned, hn::ShiftRightSame(bytes, 2 * part)) & hn::Set(kUnsigned, 3),
          hn::BitCast(kSigned, at({x + part * quarter, false})), sums[part]);
    }
  });
  return hn::ReduceSum(kInts, sums[0] + sums[1] + sums[2] + sums[3]);
}

Simd make_simd() {
  return {scale,        add, gelu, finish,   layer_norm, rms_norm,   rotate,
          exponentials, dot, mix,  subtract, quantize,   dequantize, dot_crumbs};
}

}  // namespace
}  // namespace tvla::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tvla::cpu {

HWY_EXPORT(make_simd);

const Simd& simd() {
  static const Simd chosen = [] {
    if (!has_avx512()) hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_ZEN4);  // so that one setting caps every kernel
    return HWY_DYNAMIC_DISPATCH(make_simd)();
  }();
  return chosen;
}

}  // namespace tvla::cpu
#endif
