#pragma once

#include "interop/weights.h"

namespace tvla {

/// The weights in an openpi `params` folder, with any LoRA merged in float32. Layers load fastest in order.
LazyWeights read_orbax_weights(const fs::path& params);

}  // namespace tvla
