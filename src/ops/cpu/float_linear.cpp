#include "ops/cpu/tiled_linear.h"

namespace tvla::cpu {
namespace {

class FloatLinear final : public TiledLinear {
 public:
  FloatLinear(const Tensor& weight, const Tensor& bias, at::ScalarType type)
      : TiledLinear(type == at::kFloat ? Operands::f32 : Operands::bf16, weight.size(0), weight.size(1), bias, type),
        type_(type) {
    const Values source = values_of(weight);
    const std::int64_t depth = weight.size(1);
    pack([&](std::int64_t output, void* row) {
      simd().scale(source + output * depth, 1, {row, type == at::kBFloat16}, depth);
    });
  }

 private:
  Input prepare(const Tensor& x) const override { return {x.to(type_).contiguous(), {}}; }

  at::ScalarType type_;
};

}  // namespace

std::unique_ptr<Linear> float_linear(const Tensor& weight, const Tensor& bias, at::ScalarType type) {
  return std::make_unique<FloatLinear>(weight.contiguous(), bias, type);
}

}  // namespace tvla::cpu
