#pragma once

#include "train/job/corpus.h"

namespace tvla {

/// Sets the normalisers of `space` from every frame of `episodes`, after its adapter and its relative actions, and
/// warns of each dimension that needed other bounds than the method's.
void fit_normalizers(ActionSpace& space, const Corpus& corpus, const EpisodeSet& episodes, int horizon,
                     Normalization method, double min_range);

}  // namespace tvla
