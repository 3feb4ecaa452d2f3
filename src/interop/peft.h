#pragma once

#include "interop/weights.h"

namespace tvla {

/// Lays the PEFT adapter in `folder` over `weights`: LoRA pairs are merged in float32, and modules that were trained in
/// full replace the base's. Rejects any other kind of adapter, and any tensor that finds no place.
void merge_peft_adapter(const fs::path& folder, LazyWeights& weights);

}  // namespace tvla
