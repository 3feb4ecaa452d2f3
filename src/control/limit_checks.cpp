#include "control/limit_checks.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numbers>
#include <optional>

#include "core/errors.h"

namespace tvla {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// What the limits of a real joint look like in one unit, and the unit that is mistaken for it.
struct UnitScale {
  std::vector<std::string_view> names;
  std::string_view mistaken;
  double furthest_stop = INFINITY;
  double top_speed = INFINITY;
  double least_reach = 0;  ///< No joint has both of its stops, and its speed, below this.
};

const UnitScale* scale_of(const Dimension& action) {
  static const std::vector<UnitScale> kScales = {
      {.names = {"rad", "radian", "radians"},
       .mistaken = "degrees",
       .furthest_stop = 2 * kTurn,
       .top_speed = 4 * kTurn},
      {.names = {"deg", "degree", "degrees", "°"}, .mistaken = "radians", .least_reach = 7},
      {.names = {"m", "metre", "metres", "meter", "meters"},
       .mistaken = "millimetres",
       .furthest_stop = 30,
       .top_speed = 15},
      {.names = {"mm", "millimetre", "millimetres", "millimeter", "millimeters"},
       .mistaken = "metres",
       .least_reach = 3}};
  std::string unit = action.unit.substr(0, action.unit.find('/'));  // a velocity's limits are those of its joint
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (action.kind == Quantity::continuous_joint_position) unit = "rad";
  const auto found =
      std::ranges::find_if(kScales, [&](const UnitScale& scale) { return std::ranges::count(scale.names, unit) > 0; });
  return found != kScales.end() ? &*found : nullptr;
}

double magnitude(double low, double high) { return std::max(std::abs(low), std::abs(high)); }

/// The larger of the stops that a joint has; 0 if it has none.
double furthest_stop(const JointLimits& limits) {
  return magnitude(std::isfinite(limits.lower) ? limits.lower : 0, std::isfinite(limits.upper) ? limits.upper : 0);
}

std::string describe(const Dimension& action, const JointLimits& limits) {
  return fmt::format("the limits of `{}`, {} to {}{}", action.name, limits.lower, limits.upper,
                     is_smoothed(limits) ? fmt::format(" at up to {} a second", limits.velocity) : "");
}

void check_form(const Dimension& action, const JointLimits& limits) {
  if (!(limits.lower + 1e-6 < limits.upper)) {
    reject("Controller: the limits of `{}` run from {} to {}; `lower` must be below `upper`", action.name, limits.lower,
           limits.upper);
  }
  if (action.kind == Quantity::gripper && !is_smoothed(limits)) return;
  for (const double rate : {limits.velocity, limits.acceleration, limits.jerk}) {
    if (rate > 0 && rate <= 1e12) continue;
    reject("Controller: `{}` needs positive, finite limits of velocity, acceleration and jerk; they are {}, {} and {}",
           action.name, limits.velocity, limits.acceleration, limits.jerk);
  }
}

void check_against_unit(const Dimension& action, const JointLimits& limits) {
  const UnitScale* const scale = scale_of(action);
  if (scale == nullptr) return;
  const bool too_large = furthest_stop(limits) > scale->furthest_stop || limits.velocity > scale->top_speed;
  const bool too_small = std::max(magnitude(limits.lower, limits.upper), limits.velocity) < scale->least_reach;
  if (!too_large && !too_small) return;
  reject("Controller: {}, fit no joint in `{}`, the policy's unit; are they in {}? Give limits and state in `{}`{}",
         describe(action, limits), scale->names[0], scale->mistaken, scale->names[0],
         too_large ? ", and infinity where a joint has no stop" : "");
}

std::optional<ActionRange> trained_range(const PolicyInfo& info, std::size_t action) {
  if (action >= info.action_ranges.size()) return std::nullopt;
  return info.action_ranges[action];
}

void check_covers_training(const Dimension& action, const JointLimits& limits, const ActionRange& trained) {
  constexpr double kLeastShare = 0.1;  // radians cover a few percent of what an arm does in degrees
  if (action.kind == Quantity::continuous_joint_position) return;  // whole turns may lie between the two
  const bool is_velocity = action.kind == Quantity::joint_velocity;
  const double low = is_velocity ? -limits.velocity : limits.lower;
  const double high = is_velocity ? limits.velocity : limits.upper;
  const double covered = std::min(high, trained.high) - std::max(low, trained.low);
  // A joint that rested against its stop in training is not covered either, but is close by.
  const bool reaches_far_beyond = std::max(trained.high - high, low - trained.low) > high - low;
  if (covered >= kLeastShare * (trained.high - trained.low) || !reaches_far_beyond) return;
  reject(
      "Controller: {}, cover under {:.0f}% of the actions that the policy was trained on, {:.3g} to {:.3g}; are they "
      "in "
      "another unit? Give limits and state in that of the training data",
      describe(action, limits), 100 * kLeastShare, trained.low, trained.high);
}

/// The size of the actions in training: a gripper's own, or the largest of its kind, as one joint may have kept still.
double trained_magnitude(const PolicyInfo& info, std::size_t action) {
  const Quantity kind = info.actions[action].kind;
  double largest = 0;
  for (std::size_t i = 0; i < info.actions.size(); ++i) {
    const std::optional<ActionRange> trained = trained_range(info, i);
    const bool is_alike = i == action || (kind != Quantity::gripper && info.actions[i].kind == kind);
    if (trained && is_alike) largest = std::max(largest, magnitude(trained->low, trained->high));
  }
  return largest;
}

// For a policy that names no unit. Limits in degrees are at least 57 times any action in radians.
void check_not_far_beyond_training(const Dimension& action, const JointLimits& limits, double trained) {
  constexpr double kLargestFactor = 30;
  constexpr double kLeastSize = 0.01;  // below this nothing moved, which says nothing of the unit
  const double size = action.kind == Quantity::joint_velocity ? limits.velocity : furthest_stop(limits);
  if (trained < kLeastSize || size <= 2 * kTurn || size <= kLargestFactor * trained) return;
  reject(
      "Controller: {}, are {:.0f} times the largest action that the policy was trained on, {:.3g}; are they in another "
      "unit? Give limits and state in that of the training data",
      describe(action, limits), size / trained, trained);
}

}  // namespace

void check_limits(const PolicyInfo& info, std::span<const JointLimits> limits) {
  if (limits.size() != info.actions.size()) {
    reject("Controller: `limits` has {} entries, and the policy has {} actions; give one for each", limits.size(),
           info.actions.size());
  }
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const Dimension& action = info.actions[i];
    check_form(action, limits[i]);
    check_against_unit(action, limits[i]);
    const std::optional<ActionRange> trained = trained_range(info, i);
    if (!trained) continue;
    check_covers_training(action, limits[i], *trained);
    if (scale_of(action) == nullptr) check_not_far_beyond_training(action, limits[i], trained_magnitude(info, i));
  }
}

}  // namespace tvla
