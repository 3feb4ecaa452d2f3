#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/config.h"
#include "eval/environment.h"
#include "eval/results.h"

namespace tvla {

class Policy;

struct ClosedLoopSettings {
  EnvironmentFactory environment;
  std::vector<std::string> tasks;  ///< Empty means all that the environment has.
  int episodes = 50;               ///< Of each task.
  int clips = 2;                   ///< The first episodes of each task are filmed.
  int workers = 1;
  int jitter = 0;  ///< Each replan comes up to this many steps early or late.
  std::uint64_t seed = 0;

  /// Reads `environment`, `tasks`, `episodes`, `clips`, `workers`, `jitter` and `seed` from a job's `eval` section.
  /// Gives nothing if there is no `environment`.
  static std::optional<ClosedLoopSettings> read(const Config& eval, std::uint64_t job_seed);
};

/// Scores a policy through Rollout, as a robot would run it. The result does not depend on the number of workers.
ClosedLoopResult run_closed_loop(const Policy& policy, const ClosedLoopSettings& settings);

/// The figures and the log of episodes, without the clips.
Json to_json(const ClosedLoopResult& result);

}  // namespace tvla
