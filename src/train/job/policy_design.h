#pragma once

#include "core/job.h"
#include "train/job/corpus.h"

namespace tvla {

/// The policy that a job trains, from its `model`, `history` and `policy` sections and its data. What they leave out
/// comes from `base`, the bundle that training starts from, if there is one. Rejects data that cannot feed it.
/// `known_cameras` are those that the starting weights were trained with.
PolicySpec design_policy(const Job& job, const Corpus& corpus, const EpisodeSet& training, const PolicySpec* base,
                         const Tokenizer& tokenizer, std::span<const CameraSpec> known_cameras);

/// False if the job says that its units are right, however they look.
bool will_check_units(const Job& job);

/// Whether that policy needs the data to have a state.
bool will_use_state(const Job& job, const PolicySpec* base);

}  // namespace tvla
