#include "ops/cpu/simd.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd.cpp"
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

void gelu(Values x, Values factor, Values out, std::int64_t n) {
  for_lanes(n, [&](Lanes at) HWY_ATTR {
    const Vector v = at(x);
    at.store((factor ? v * at(factor) : v) /
                 (all(1) + exponential(v * hn::MulAdd(v * v, all(kGeluCubic), all(kGeluLinear)))),
             out);
  });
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

float exponentials(Values x, float scale, Values out, std::int64_t n) {
  Vector highest = all(std::numeric_limits<float>::lowest());
  for_lanes(n, [&](Lanes at) HWY_ATTR { highest = hn::Max(highest, at.or_else(at(x), highest)); });
  highest = hn::MaxOfLanes(kFloats, highest);
  return sum_of(n, [&](Lanes at) HWY_ATTR {
    const Vector logit = (at(x) - highest) * all(scale);
    const Vector weight = exponential(logit);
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

float quantize(Values x, const float* gains, std::int64_t n, std::int64_t padded, float* work, int largest, int zero,
               std::uint8_t* out) {
  const std::int64_t size = hadamard_size(padded);
  Vector peak = all(0);
  for (std::int64_t start = 0; start < padded; start += size) {
    float* const block = work + start;
    const std::int64_t real = std::clamp<std::int64_t>(n - start, 0, size);
    std::fill(block + real, block + size, 0);
    for_lanes(real, [&](Lanes at) HWY_ATTR {
      hn::StoreU(hadamard_within(at(x + start) * at(gains + start)), kFloats, block + at.index);
    });
    std::int64_t distance = kLanes;
    for (; 8 * distance <= size; distance *= 8) hadamard_across<8>(block, size, distance);
    if (4 * distance == size) hadamard_across<4>(block, size, distance);
    if (2 * distance == size) hadamard_across<2>(block, size, distance);
    // Compared as integers, under which NaN is the largest of all and so reaches the step.
    for_lanes(size, [&](Lanes at) HWY_ATTR {
      peak = hn::BitCast(kFloats, hn::Max(hn::BitCast(kInts, peak), hn::BitCast(kInts, hn::Abs(at(block)))));
    });
  }
  const float step = hwy::BitCastScalar<float>(hn::ReduceMax(kInts, hn::BitCast(kInts, peak))) / largest;
  const Vector inverse = all(step > 0 ? 1 / step : 0);
  for_lanes(padded, [&](Lanes at) HWY_ATTR {
    const auto level = hn::NearestInt(at(work) * inverse) + hn::Set(kInts, zero);
    hn::StoreU(hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), level)), kBytes, out + at.index);
  });
  return step;
}

void dequantize(float* sums, const std::int32_t* offsets, float row_step, const float* column_steps, std::int64_t n) {
  for_lanes(n, [&](Lanes at) HWY_ATTR {
    const auto exact = hn::BitCast(kInts, at(sums)) - hn::BitCast(kInts, at({offsets, false}));
    at.store(hn::ConvertTo(kFloats, exact) * all(row_step) * at(column_steps), sums);
  });
}

Simd make_simd() { return {scale, add, gelu, layer_norm, rms_norm, rotate, exponentials, quantize, dequantize}; }

}  // namespace
}  // namespace tvla::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tvla::cpu {

HWY_EXPORT(make_simd);

const Simd& simd() {
  static const Simd chosen = HWY_DYNAMIC_DISPATCH(make_simd)();
  return chosen;
}

}  // namespace tvla::cpu
#endif
