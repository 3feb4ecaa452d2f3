#pragma once

#include "bundle/bundle.h"
#include "runtime/stages.h"
#include "tvla/policy.h"

namespace tvla {

inline constexpr Named<Precision> kPrecisions[] = {{"auto", Precision::automatic},
                                                   {"fp32", Precision::fp32},
                                                   {"bf16", Precision::bf16},
                                                   {"int8", Precision::int8},
                                                   {"fp8", Precision::fp8}};

/// Rejects a device that is misspelt or not there.
at::Device find_device(const std::string& name);

/// Where an engine's weights come from.
struct WeightStore {
  std::function<Tensor(const ParameterInfo&)> load;  ///< On the CPU, in any floating type.
  std::function<void()> release;                     ///< Optional, and kept: gives back the memory of what was loaded.
};

/// What a Policy is: a model prepared for one device and precision, with its transforms.
class Engine {
 public:
  Engine(const Bundle& bundle, const PolicyOptions& options);
  Engine(PolicySpec policy, Tokenizer words, const WeightStore& weights, const PolicyOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const PolicySpec spec;
  const PolicyInfo info;
  const Tokenizer tokenizer;
  const at::Device device;
  const Precision precision;
  const int threads;
  const Model model;  ///< Call it inside a ComputeScope.
  const Sampler sampler;
  const std::unique_ptr<const Stages> stages;  ///< What a rollout runs the model through.
};

/// While one lives, this thread runs without autograd, on the fast kernels and on `threads` cores.
/// The thread's own OpenMP setting comes back afterwards.
class ComputeScope {
 public:
  explicit ComputeScope(int threads);
  ComputeScope(const ComputeScope&) = delete;
  ComputeScope& operator=(const ComputeScope&) = delete;
  ~ComputeScope();

 private:
  c10::InferenceMode inference_;
  int previous_threads_;
};

}  // namespace tvla
