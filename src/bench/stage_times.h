#pragma once

#include "core/json.h"
#include "runtime/engine.h"

namespace tvla {

/// Times vision, prefix and expert alone, for a call with a full history, each beside its floor on this machine.
///
/// A stage's floor is the longer of two times: its arithmetic at the rate of the model's largest product, and reading
/// its weights at the rate of a plain sum. Attention counts at the rate of the activations' type. The rates are
/// measured here, as the best of several tries.
Json time_stages(const Engine& engine, int prompt_tokens, int repeats);

}  // namespace tvla
