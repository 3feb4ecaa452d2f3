#pragma once

#include "train/job/corpus.h"

namespace tvla {

/// Sets the normalisers of `space` from every frame of `episodes`, after its adapter and its relative actions, and
/// warns of each dimension that needed other bounds than the method's.
void fit_normalizers(ActionSpace& space, const Corpus& corpus, const EpisodeSet& episodes, int horizon,
                     Normalization method, double min_range);

/// Warns of episodes that begin with more than a chunk of one unchanging action, which teaches a policy never to start.
void report_idle_starts(const Corpus& corpus, const EpisodeSet& episodes, int horizon);

}  // namespace tvla
