#include "ops/sublayers.h"

#include "ops/norms.h"
#include "ops/ops.h"

namespace tvla {

Tensor Residual::sum() const {
  return update.defined() ? add_update(tokens, update.sum(0, false, at::kFloat), modulation) : tokens;
}

Tensor Ops::normalize(Residual& x, const Norm& norm) const {
  x = {x.sum()};
  return norm.bias.defined() ? layer_norm(x.tokens, norm.scale, norm.bias, norm.type)
                             : rms_norm(x.tokens, norm.scale, norm.type);
}

Tensor Ops::project(Residual& x, const Norm& norm, const Linear& linear) const { return linear(normalize(x, norm)); }

Heads Ops::project_heads(Residual& x, const Norm& norm, const Linear& qkv, int heads, int kv_heads,
                         const Rotation& rotation) const {
  return split_and_rotate(project(x, norm, qkv), heads, kv_heads, rotation);
}

void Ops::add_projection(Residual& x, const Tensor& input, const Linear& linear, const Tensor& modulation) const {
  x = {add_update(x.sum(), linear(input), modulation)};
}

void Ops::add_mlp(Residual& x, const Norm& norm, const Mlp& mlp) const {
  const Tensor hidden = mlp.up->activated(normalize(x, norm), mlp.activation);
  add_projection(x, hidden, *mlp.down, norm.modulation());
}

Tensor normalize(Residual& x, const Norm& norm) { return ops_for(x.tokens).normalize(x, norm); }

Tensor project(Residual& x, const Norm& norm, const Linear& linear) {
  return ops_for(x.tokens).project(x, norm, linear);
}

Heads project_heads(Residual& x, const Norm& norm, const Linear& qkv, int heads, int kv_heads,
                    const Rotation& rotation) {
  return ops_for(x.tokens).project_heads(x, norm, qkv, heads, kv_heads, rotation);
}

void add_projection(Residual& x, const Tensor& input, const Linear& linear, const Tensor& modulation) {
  ops_for(x.tokens).add_projection(x, input, linear, modulation);
}

void add_mlp(Residual& x, const Norm& norm, const Mlp& mlp) { ops_for(x.tokens).add_mlp(x, norm, mlp); }

}  // namespace tvla
