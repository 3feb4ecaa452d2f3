#include "ops/rotary.h"

#include <cmath>

#include "ops/ops.h"

namespace tvla {
namespace {

constexpr double kBase = 10000;

Tensor rotate(const Tensor& heads, const Rotation& rotation) {
  const Tensors halves = heads.to(at::kFloat).chunk(2, -1);
  return at::cat(
             {halves[0] * rotation.cos - halves[1] * rotation.sin, halves[1] * rotation.cos + halves[0] * rotation.sin},
             -1)
      .to(heads.scalar_type());
}

}  // namespace

Rotation::Rotation(std::span<const std::int64_t> positions, int head_dim, at::Device device, bool bf16_frequencies) {
  Tensor frequencies = at::pow(kBase, at::arange(0, head_dim, 2, at::dtype(at::kDouble).device(device)) / -head_dim);
  if (bf16_frequencies) frequencies = frequencies.to(at::kBFloat16).to(at::kDouble);
  const Tensor angles = index_tensor(positions, device).view({-1, 1, 1}) * frequencies;
  cos = angles.cos().to(at::kFloat);
  sin = angles.sin().to(at::kFloat);
}

Heads Ops::split_and_rotate(const Tensor& qkv, int heads, int kv_heads, const Rotation& rotation) const {
  const Tensors parts =
      qkv.view({qkv.size(0), heads + 2 * kv_heads, -1}).split_with_sizes({heads + kv_heads, kv_heads}, 1);
  const Tensors rotated = rotate(parts[0], rotation).split_with_sizes({heads, kv_heads}, 1);
  // Copies, so that a cache of keys and values does not keep the queries alive.
  return {rotated[0], {rotated[1].clone(at::MemoryFormat::Contiguous), parts[1].clone(at::MemoryFormat::Contiguous)}};
}

Heads split_and_rotate(const Tensor& qkv, int heads, int kv_heads, const Rotation& rotation) {
  return ops_for(qkv).split_and_rotate(qkv, heads, kv_heads, rotation);
}

}  // namespace tvla
