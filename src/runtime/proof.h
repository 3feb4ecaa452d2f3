#pragma once

#include "runtime/engine.h"

namespace tvla {

/// Shows on the engine's own device and weights that its kernels compute the model, or throws an Error that names
/// the op or the graph that does not. Call it inside a ComputeScope; it does not use `engine.stages`.
///
/// One seeded call runs op by op, each kernel against its plain definition. The same call through `graphs`, where the
/// kernels overlap, must then give the same results.
void prove_kernels(const Engine& engine, const Stages& graphs);

}  // namespace tvla
