#pragma once

#include "model/objective.h"

namespace tvla {

/// The size of a sample, apart from its history.
struct SampleShape {
  int cameras = 2;
  int prompt_tokens = 20;
};

/// The prefix of a sample far into an episode, where no history is missing. Its images are numbered from `next_image`.
Prefix full_prefix(const History& history, const ModelConfig& model, SampleShape shape, ImageId& next_image);

/// Samples `first` to `first + count` of an endless dataset of random numbers.
Batch synthetic_batch(const History& history, const ModelConfig& model, SampleShape shape, int first, int count,
                      int draws);

}  // namespace tvla
