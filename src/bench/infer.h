#pragma once

#include "core/json.h"
#include "tvla/policy.h"

namespace tvla {

struct InferBenchmark {
  std::string workload = "A";  ///< "A": 2 views, 20 prompt tokens, chunk 10. "B": 3 views, 200 tokens, chunk 50.
  std::optional<int> views;
  std::optional<int> prompt_tokens;
  fs::path bundle;  ///< If empty, the full-size model with random weights.
  PolicyOptions policy;
  int repeats = 5;
  bool prepare = true;        ///< Whether history is encoded between calls, or in them.
  bool error = false;         ///< Whether to compare the actions with float32's, which takes a second model.
  bool stages = false;        ///< Whether to time each stage too, beside its floor.
  bool kernels = false;       ///< Whether to profile the GPU's kernels too.
  bool launches = false;      ///< Whether to count a GPU's kernels on the CPU, instead of timing anything.
  bool history_cost = false;  ///< Whether to take turns with a second model that has no history.
  fs::path save;              ///< Where to write the random model as a bundle, if anywhere.
};

/// Times Rollout::act from raw 640 x 480 frames to actions, with a full window of history.
Json benchmark_inference(const InferBenchmark& benchmark);

}  // namespace tvla
