#pragma once

#include "ops/cuda/backend.h"

namespace tvla::cuda {

/// Attention by tvla's kernel, in bf16: under a mask of bits, or within samples of equal length that see all of
/// themselves. The result is undefined for anything else.
Tensor attention(const Launcher& launcher, const Tensor& queries, std::span<const KeyValues> pieces,
                 const AttentionPlan& plan);

}  // namespace tvla::cuda
