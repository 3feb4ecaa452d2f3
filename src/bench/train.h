#pragma once

#include "core/config.h"

namespace tvla {

/// `tvla bench train`: times `steps` whole training steps, after one that warms up, with random weights and samples.
/// `config` has a job's `model` and `history` sections, and the keys of `train` that StepSettings reads.
Json bench_train(const Config& config, int camera_count, int prompt_tokens, int steps, bool kernels);

}  // namespace tvla
