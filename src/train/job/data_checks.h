#pragma once

#include "train/job/corpus.h"

namespace tvla {

/// Rejects joint angles that `space` calls radians, and that are too large to be.
void require_declared_units(const ActionSpace& space, const Corpus& corpus);

/// For statistics that were taken of other data: rejects dimensions in another order or on another scale.
void require_statistics_to_fit(const PolicySpec& spec, const Corpus& corpus);

/// Warns of a camera that reads the column which another is named after, or the same column as another.
void report_crossed_cameras(const Corpus& corpus);

/// Warns if many episodes begin by standing still for more than a chunk, which teaches a policy never to start.
void report_idle_starts(const Corpus& corpus, int horizon);

}  // namespace tvla
