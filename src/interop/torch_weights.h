#pragma once

#include "interop/weights.h"

namespace tvla {

/// Every tensor of a safetensors file that LeRobot, openpi or PEFT saved, whichever spelling its version used.
LazyWeights read_torch_tensors(const fs::path& file);

/// The weights in a `model.safetensors`. Savers drop the token embedding when it is tied to the language head, so the
/// head stands in for a missing one, unless the file comes from a version that keeps them `untied`.
LazyWeights read_torch_weights(const fs::path& file, bool untied);

}  // namespace tvla
