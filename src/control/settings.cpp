#include "control/settings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "control/limit_checks.h"
#include "core/errors.h"

namespace tvla {
namespace {

void require_within(std::string_view option, double value, double low, double high) {
  if (!(value >= low && value <= high)) {
    reject("Controller: `{}` is {}; it must be from {} to {}", option, value, low, high);
  }
}

void check_kind(const Dimension& action) {
  if (action.kind == Quantity::unspecified) {
    reject("Controller: the policy does not say what its action `{}` is; set its `kind` in the bundle's policy.yaml",
           action.name);
  }
  if (action.kind == Quantity::end_effector_delta) {
    reject(
        "Controller: the action `{}` is an end-effector delta, which only the robot's own Cartesian controller can "
        "play; call Rollout directly, or train on joint positions",
        action.name);
  }
}

void check_policy(const PolicyInfo& info) {
  if (info.fps == 0) {
    reject(
        "Controller: the policy does not say how many actions a second it gives; set `fps` in the bundle's "
        "policy.yaml to that of the dataset that it was trained on");
  }
  if (!(info.fps > 0 && std::isfinite(info.fps)) || info.horizon < 1 || info.actions.empty()) {
    reject("Controller: the policy has {} actions, a horizon of {} and {} fps; each must be positive",
           info.actions.size(), info.horizon, info.fps);
  }
  if (std::ranges::all_of(info.cameras, &CameraInfo::optional)) reject("Controller: the policy requires no camera");
  std::ranges::for_each(info.actions, check_kind);
}

// No joint is a whole turn outside its limits, but one in degrees for radians, or millimetres for metres, looks so.
Interval plausible_range(const Dimension& value, const PolicyInfo& info, std::span<const JointLimits> limits) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  if (std::ranges::count(info.actions, value) != 1 || value.kind != Quantity::joint_position)
    return {-kLargest, kLargest};
  const JointLimits& own = limits[std::ranges::find(info.actions, value) - info.actions.begin()];
  const double margin = std::max(own.upper - own.lower, 2 * std::numbers::pi);
  return {std::max(own.lower - margin, -kLargest), std::min(own.upper + margin, kLargest)};
}

}  // namespace

ControlSettings::ControlSettings(PolicyInfo policy, ControllerOptions wanted)
    : info(std::move(policy)), options(std::move(wanted)) {
  check_policy(info);
  check_limits(info, options.limits);

  require_within("period", options.period, 1e-4, 0.5);
  require_within("replan", options.replan, 0, info.horizon);
  require_within("camera_timeout", options.camera_timeout, options.period, 60);
  require_within("worker_timeout", options.worker_timeout, options.period, 60);
  require_within("clock_tolerance", options.clock_tolerance, 1e-4, 60);
  require_within("shutdown_timeout", options.shutdown_timeout, 0, 3600);
  require_within("injected_delay", options.injected_delay, 0, 60);
  require_within("dump_calls", options.dump_calls, 0, 10000);
  require_within("worker.nice", options.worker.nice.value_or(0), -20, 19);
  for (const Dimension& action : info.actions) plausible_start.push_back(plausible_range(action, info, options.limits));
  for (const Dimension& value : info.state) plausible_state.push_back(plausible_range(value, info, options.limits));
  if (options.replan == 0) options.replan = std::clamp(info.replan, 1, info.horizon);
}

}  // namespace tvla
