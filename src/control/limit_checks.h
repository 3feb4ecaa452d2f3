#pragma once

#include <span>

#include "tvla/agent.h"
#include "tvla/limits.h"

namespace tvla {

/// Whether a dimension has rate limits. Only a gripper may lack them.
inline bool is_smoothed(const JointLimits& limits) {
  return limits.velocity != 0 || limits.acceleration != 0 || limits.jerk != 0;
}

/// Rejects limits that are malformed, or that are not in the units of the policy's actions.
void check_limits(const PolicyInfo& info, std::span<const JointLimits> limits);

}  // namespace tvla
