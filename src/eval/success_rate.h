#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "eval/results.h"

namespace tvla {

struct SuccessRate {
  int successes = 0;
  int episodes = 0;  ///< The functions below need at least one.

  double fraction() const { return static_cast<double>(successes) / episodes; }

  /// Wilson's 95% interval, which stays honest near 0 and 1.
  std::array<double, 2> interval() const {
    constexpr double kZ = 1.959964;
    const double n = episodes;
    const double centre = (successes + kZ * kZ / 2) / (n + kZ * kZ);
    const double half = kZ * std::sqrt(successes * (1 - fraction()) + kZ * kZ / 4) / (n + kZ * kZ);
    return {std::max(0.0, centre - half), std::min(1.0, centre + half)};
  }
};

/// Over the tasks that need memory, or over the others.
inline SuccessRate pooled_rate(const ClosedLoopResult& result, bool needs_memory) {
  SuccessRate rate;
  for (const TaskScore& score : result.tasks) {
    if (score.task.needs_memory != needs_memory) continue;
    rate.successes += score.successes;
    rate.episodes += score.episodes;
  }
  return rate;
}

}  // namespace tvla
