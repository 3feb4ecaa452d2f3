#pragma once

#include "train/job/corpus.h"

namespace tvla {

/// The corpus's cameras in the model's order, each described from the job's `policy` section and from the `training`
/// episodes. `known` are the cameras that the weights have been trained with, if any.
std::vector<CameraSpec> design_cameras(const Config& policy, const Corpus& corpus, const EpisodeSet& training,
                                       std::span<const CameraSpec> known);

/// Rejects a dataset whose pictures are plainly those of other cameras of `spec`.
void require_unswapped(const PolicySpec& spec, const Corpus& corpus);

}  // namespace tvla
