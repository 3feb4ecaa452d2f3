#pragma once

#include "model/objective.h"

namespace tvla {

/// Fills in the noise and flow times of a batch whose prefixes and actions are set. There is a seed for each prefix, so
/// a sample gets the same draws in any batch.
void draw_noise(Batch& batch, std::span<const std::uint64_t> seeds, int draws);

}  // namespace tvla
