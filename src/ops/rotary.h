#pragma once

#include "ops/attention.h"

namespace tvla {

/// The rotary embedding of some positions: float32 [tokens, 1, head_dim / 2] each.
struct Rotation {
  Rotation() = default;
  Rotation(std::span<const std::int64_t> positions, int head_dim, at::Device device, bool bf16_frequencies = false);

  Tensor cos;
  Tensor sin;
};

struct Heads {
  Tensor queries;  ///< [tokens, heads, head_dim]
  KeyValues own;
};

/// Cuts a joined projection [tokens, (heads + 2 kv_heads) x head_dim] into heads, and rotates the queries and keys.
/// Channel j is paired with j + head_dim / 2.
Heads split_and_rotate(const Tensor& qkv, int heads, int kv_heads, const Rotation& rotation);

}  // namespace tvla
