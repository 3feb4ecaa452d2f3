#include "ops/packing.h"

#include "core/errors.h"

namespace tvla {

Precision choose_precision(Precision wanted, at::Device) {
  return wanted == Precision::automatic ? Precision::bf16 : wanted;
}

at::ScalarType activation_type(Precision precision, at::Device) {
  return precision == Precision::fp32 ? at::kFloat : at::kBFloat16;
}

std::unique_ptr<Linear> pack_linear(const Tensor& weight, const Tensor& bias, Precision precision, at::Device device) {
  const at::ScalarType type = activation_type(precision, device);
  return std::make_unique<DenseLinear>(weight.to(device, type, false, true), bias.defined() ? bias.to(type) : bias,
                                       type);
}

}  // namespace tvla
