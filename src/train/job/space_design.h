#pragma once

#include "train/job/corpus.h"

namespace tvla {

/// What each number of the state and of the actions is, and which actions are relative to which state, from the job's
/// `policy` section and from the data. Its normalisers are the identity.
ActionSpace design_space(const Config& policy, const Corpus& corpus);

}  // namespace tvla
