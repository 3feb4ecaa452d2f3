#include "ops/norms.h"

#include "ops/ops.h"

namespace tvla {
namespace {

bool is_adaptive(const Tensor& x, const Tensor& modulation) {
  return modulation.defined() && modulation.size(1) != x.size(1);
}

Tensor in_groups(const Tensor& tokens, const Tensor& modulation) {
  return tokens.view({modulation.size(0), -1, tokens.size(1)});
}

}  // namespace

Tensor Ops::layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, at::ScalarType type) const {
  return at::layer_norm(x, {x.size(-1)}, weight.to(at::kFloat), bias.to(at::kFloat), kNormEpsilon).to(type);
}

Tensor Ops::rms_norm(const Tensor& x, const Tensor& modulation, at::ScalarType type) const {
  const Tensor unit = at::rms_norm(x, {x.size(1)}, {}, kNormEpsilon);
  if (!is_adaptive(x, modulation)) return (unit * (1 + modulation)).to(type);
  const Tensors parts = modulation.unsqueeze(1).chunk(3, -1);
  return at::addcmul(parts[1], in_groups(unit, modulation), 1 + parts[0]).view_as(x).to(type);
}

Tensor Ops::add_update(const Tensor& x, const Tensor& update, const Tensor& modulation) const {
  if (!is_adaptive(x, modulation)) return x + update;
  const Tensor gate = modulation.unsqueeze(1).narrow(2, 2 * x.size(1), x.size(1));
  return at::addcmul(in_groups(x, modulation), in_groups(update, modulation), gate).view_as(x);
}

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, at::ScalarType type) {
  return ops_for(x).layer_norm(x, weight, bias, type);
}

Tensor rms_norm(const Tensor& x, const Tensor& modulation, at::ScalarType type) {
  return ops_for(x).rms_norm(x, modulation, type);
}

Tensor add_update(const Tensor& x, const Tensor& update, const Tensor& modulation) {
  return ops_for(x).add_update(x, update, modulation);
}

}  // namespace tvla
