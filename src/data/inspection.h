#pragma once

#include "core/json.h"
#include "data/recording.h"

namespace tvla {

/// What `tvla inspect` says of a dataset: its contents, its idle stretches, and what training or labelling would lack.
Json describe_recording(const Recording& recording);

/// Decodes every frame, and rejects the dataset with a list of the episodes that have a damaged one.
void decode_everything(const Recording& recording);

}  // namespace tvla
