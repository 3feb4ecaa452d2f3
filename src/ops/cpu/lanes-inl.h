// What the vector kernels are written with. Highway reads this file once for each instruction set.
#if defined(TVLA_OPS_CPU_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef TVLA_OPS_CPU_LANES
#undef TVLA_OPS_CPU_LANES
#else
#define TVLA_OPS_CPU_LANES
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "ops/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tvla::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

constexpr Floats kFloats;
constexpr hn::Rebind<hwy::bfloat16_t, Floats> kHalves;
constexpr std::int64_t kLanes = hn::MaxLanes(kFloats);

/// The values from `index` that fit one vector. Lanes past the end of the row read as zero and are not written.
struct Lanes {
  std::int64_t index;
  std::int64_t count;

  HWY_INLINE Vector operator()(Values from) const {
    if (from.bf16) {
      const auto* const halves = static_cast<const hwy::bfloat16_t*>(from.data) + index;
      return hn::PromoteTo(kFloats, count == kLanes ? hn::LoadU(kHalves, halves) : hn::LoadN(kHalves, halves, count));
    }
    const float* const floats = static_cast<const float*>(from.data) + index;
    return count == kLanes ? hn::LoadU(kFloats, floats) : hn::LoadN(kFloats, floats, count);
  }

  HWY_INLINE void store(Vector v, Values to) const {
    if (to.bf16) {
      auto* const halves = static_cast<hwy::bfloat16_t*>(to.data) + index;
      count == kLanes ? hn::StoreU(hn::DemoteTo(kHalves, v), kHalves, halves)
                      : hn::StoreN(hn::DemoteTo(kHalves, v), kHalves, halves, count);
    } else {
      float* const floats = static_cast<float*>(to.data) + index;
      count == kLanes ? hn::StoreU(v, kFloats, floats) : hn::StoreN(v, kFloats, floats, count);
    }
  }

  HWY_INLINE Vector or_else(Vector v, Vector outside) const {
    return count == kLanes ? v : hn::IfThenElse(hn::FirstN(kFloats, count), v, outside);
  }
};

template <typename Body>
HWY_INLINE HWY_FLATTEN void for_lanes(std::int64_t n, const Body& body) {
  std::int64_t index = 0;
  for (; index + kLanes <= n; index += kLanes) body(Lanes{index, kLanes});
  if (index < n) body(Lanes{index, n - index});
}

HWY_INLINE Vector all(float value) { return hn::Set(kFloats, value); }

template <typename Term>
HWY_INLINE float sum_of(std::int64_t n, const Term& term) {
  Vector sum = all(0);
  for_lanes(n, [&](Lanes at) HWY_ATTR { sum += at.or_else(term(at), all(0)); });
  return hn::ReduceSum(kFloats, sum);
}

// Clamped where float32 would overflow or turn denormal, which is slow. NaN stays NaN in the callers' other factor.
HWY_INLINE Vector exponential(Vector x) { return hn::Exp(kFloats, hn::Clamp(x, all(-80), all(80))); }

// gelu(x) = x / (1 + exp(x (linear + cubic x^2))), since (1 + tanh u) / 2 = 1 / (1 + exp(-2 u)).
constexpr float kGeluLinear = -2 * 0.7978845608028654F;
constexpr float kGeluCubic = kGeluLinear * 0.044715F;

}  // namespace tvla::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
