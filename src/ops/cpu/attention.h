#pragma once

#include "ops/attention.h"

namespace tvla::cpu {

/// Computes only the blocks that are visible, reads cached keys and values where they lie, and keeps scores in float32.
Tensor attention(const Tensor& queries, std::span<const KeyValues> pieces, const AttentionPlan& plan);

}  // namespace tvla::cpu
