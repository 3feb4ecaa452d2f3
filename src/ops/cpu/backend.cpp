#include "ops/cpu/attention.h"
#include "ops/cpu/tiled_linear.h"
#include "ops/norms.h"
#include "ops/ops.h"

namespace tvla::cpu {
namespace {

enum Part { scale_part, shift_part, gate_part };

/// One part of a modulation (see ops/norms.h) for each row of `x`; left out where the modulation has no such part.
auto part_of(const Tensor& modulation, Part part, const Tensor& x) {
  const std::int64_t width = x.size(1);
  const bool present = modulation.defined() && modulation.size(1) > part * width;
  const Values first = present ? values_of(modulation) + part * width : Values();
  const std::int64_t group = present ? x.size(0) / modulation.size(0) : 1;
  const std::int64_t stride = present ? modulation.stride(0) : 0;
  return [=](std::int64_t row) { return first + row / group * stride; };
}

/// A new tensor shaped like `x`, made by `body(row, that row of x, that row of the result)`.
template <typename Body>
Tensor map_rows(const Tensor& x, at::ScalarType type, const Body& body) {
  const Tensor rows = x.contiguous();
  Tensor y = recycled_tensor(x.sizes(), type);
  const std::int64_t width = x.size(1);
  const Values in = values_of(rows);
  const Values out = values_of(y);
  for_rows(x.size(0), width, [&](std::int64_t row) { body(row, in + row * width, out + row * width); });
  return y;
}

class Backend final : public Ops {
 public:
  Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, at::ScalarType type) const override {
    return map_rows(
        x, type,
        [gain = values_of(weight), shift = values_of(bias), width = x.size(1)](std::int64_t, Values in, Values out) {
          simd().layer_norm(in, gain, shift, kNormEpsilon, out, width);
        });
  }

  Tensor rms_norm(const Tensor& x, const Tensor& modulation, at::ScalarType type) const override {
    const auto scale = part_of(modulation, scale_part, x);
    const auto shift = part_of(modulation, shift_part, x);
    return map_rows(x, type, [&, width = x.size(1)](std::int64_t row, Values in, Values out) {
      simd().rms_norm(in, scale(row), shift(row), kNormEpsilon, out, width);
    });
  }

  Tensor add_update(const Tensor& x, const Tensor& update, const Tensor& modulation) const override {
    const auto gate = part_of(modulation, gate_part, x);
    const Tensor updates = update.contiguous();
    return map_rows(x, at::kFloat,
                    [&, first = values_of(updates), width = x.size(1)](std::int64_t row, Values in, Values out) {
                      simd().add(in, first + row * width, gate(row), out, width);
                    });
  }

  Tensor activate(const Tensor& x, Activation activation) const override {
    const Tensor rows = x.contiguous();
    Shape shape = x.sizes().vec();
    const std::int64_t width = shape.back() /= activation == Activation::geglu ? 2 : 1;
    Tensor y = recycled_tensor(shape, x.scalar_type());
    for_rows(y.numel() / width, width,
             [&, first = values_of(rows), stride = x.size(-1), out = values_of(y)](std::int64_t row) {
               const Values in = first + row * stride;
               simd().gelu(in, stride > width ? in + width : Values(), out + row * width, width);
             });
    return y;
  }

  Heads split_and_rotate(const Tensor& qkv, int heads, int kv_heads, const Rotation& rotation) const override {
    const std::int64_t tokens = qkv.size(0);
    const std::int64_t half = rotation.cos.size(-1);
    const std::int64_t head_dim = 2 * half;
    const auto allocate = [&](int count) { return recycled_tensor({tokens, count, head_dim}, qkv.scalar_type()); };
    Heads split{allocate(heads), {allocate(kv_heads), allocate(kv_heads)}};
    const Tensor rows = qkv.contiguous();
    for_rows(tokens, qkv.size(1), [&](std::int64_t token) {
      Values in = values_of(rows) + token * rows.size(1);
      for (const Tensor* part : {&split.queries, &split.own.keys}) {
        for (std::int64_t head = 0; head < part->size(1); ++head, in = in + head_dim) {
          simd().rotate(in, rotation.cos.data_ptr<float>() + token * half,
                        rotation.sin.data_ptr<float>() + token * half,
                        values_of(*part) + (token * part->size(1) + head) * head_dim, half);
        }
      }
      simd().scale(in, 1, values_of(split.own.values) + token * kv_heads * head_dim, kv_heads * head_dim);
    });
    return split;
  }

  Tensor attention(const Tensor& queries, std::span<const KeyValues> pieces, const AttentionPlan& plan) const override {
    if (plan.mask().defined()) return Ops::attention(queries, pieces, plan);
    return cpu::attention(queries, pieces, plan);
  }

  bool has(Precision precision) const override {
    return precision == Precision::bf16 ? has_bf16() : precision != Precision::fp8;
  }

  std::unique_ptr<Linear> pack(const Tensor& weight, const Tensor& bias, Precision precision, at::ScalarType type,
                               Tokens /*tokens*/) const override {
    const Tensor readable = weight.scalar_type() == at::kBFloat16 ? weight : weight.to(at::kFloat);
    return precision == Precision::int8 ? int8_linear(readable, bias, type) : float_linear(readable, bias, type);
  }
};

const Backend kBackend;
const FusedBackend kRegistered(at::kCPU, kBackend);

}  // namespace
}  // namespace tvla::cpu
