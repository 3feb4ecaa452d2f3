#include "control/tracker.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tvla {
namespace {

// Leaves room for rounding, which a third difference at 1 ms magnifies by 1e9.
constexpr double kRateMargin = 1 - 1e-4;
constexpr double kPositionMargin = 1e-9;
// The feedback aims just under the velocity limit, so that cruising does not lean on the safety check.
constexpr double kCruise = 0.999;
constexpr double kHighestBandwidth = 120;
constexpr int kBisections = 6;

JointLimits with_margins(const JointLimits& limits) {
  return {limits.lower + kPositionMargin, limits.upper - kPositionMargin, limits.velocity * kRateMargin,
          // No stop from the top speed reaches a higher acceleration than this.
          std::min(limits.acceleration, std::sqrt(limits.jerk * limits.velocity)) * kRateMargin,
          limits.jerk * kRateMargin};
}

/// The velocity at which the acceleration, ramped down at full jerk, reaches zero.
double settled_velocity(const Motion& motion, double jerk) {
  return motion.velocity + motion.acceleration * std::abs(motion.acceleration) / (2 * jerk);
}

/// A cheap test that passes only if the exact one would. During a stop the velocity stays between zero, the present
/// one and the `settled` one, and its ramps add up to at most three times the acceleration limit.
bool stops_well_inside(const Motion& motion, double settled, Interval range, const JointLimits& limits) {
  const double seconds = 3 * limits.acceleration / limits.jerk + std::abs(settled) / limits.acceleration;
  return motion.position + seconds * std::min({0.0, motion.velocity, settled}) >= range.low &&
         motion.position + seconds * std::max({0.0, motion.velocity, settled}) <= range.high;
}

/// `gain` x `error` near zero; far away, the speed from which `deceleration` stops in time.
double approach_velocity(double error, double gain, double deceleration) {
  const double knee = deceleration / gain;
  return std::copysign(std::sqrt(2 * deceleration * std::abs(error) + knee * knee) - knee, error);
}

double saturate(double value, double limit, bool& saturated) {
  saturated |= std::abs(value) > limit;
  return std::clamp(value, -limit, limit);
}

}  // namespace

Motion Motion::after(double jerk, double seconds) const {
  return {position + seconds * (velocity + seconds * (acceleration / 2 + seconds * jerk * (1.0 / 6))),
          velocity + seconds * (acceleration + seconds * jerk / 2), acceleration + seconds * jerk};
}

/// The quickest way to rest: ramp to a peak deceleration, hold it, and ramp back to zero.
struct Tracker::Stop {
  struct Phase {
    double jerk = 0;
    double seconds = 0;
  };

  Motion start;
  std::array<Phase, 3> phases;
  double seconds_to_turn = 0;  // nonzero if the joint reverses first

  Stop(const Motion& from, const JointLimits& limits) : start(from) {
    const double jerk = limits.jerk;
    const double sign = std::copysign(1.0, settled_velocity(from, jerk));
    const double velocity = sign * from.velocity;
    const double acceleration = sign * from.acceleration;
    const double free_peak_squared = std::max(0.0, jerk * velocity + acceleration * acceleration / 2);
    const double peak = std::min(std::sqrt(free_peak_squared), limits.acceleration);
    const double hold = peak < limits.acceleration ? 0 : (free_peak_squared - peak * peak) / (jerk * peak);
    phases = {{{-sign * jerk, std::max(0.0, acceleration + peak) / jerk}, {0, hold}, {sign * jerk, peak / jerk}}};
    if (velocity < 0) seconds_to_turn = (acceleration - std::sqrt(2 * free_peak_squared)) / jerk;
  }

  Motion at(double seconds) const {
    Motion motion = start;
    for (const Phase& phase : phases) {
      if (seconds < phase.seconds) return motion.after(phase.jerk, seconds);
      motion = motion.after(phase.jerk, phase.seconds);
      seconds -= phase.seconds;
    }
    return {motion.position};
  }

  bool stays_in(Interval range) const {
    return range.contains(start.position) && range.contains(at(seconds_to_turn).position) &&
           range.contains(at(INFINITY).position);
  }
};

Tracker::Tracker(const JointLimits& limits)
    : limits_(with_margins(limits)), bandwidth_(std::min(kHighestBandwidth, limits_.jerk / limits_.acceleration)) {}

bool Tracker::follow(const Motion& reference, Interval range, double seconds) {
  const double correction =
      approach_velocity(reference.position - motion_.position, bandwidth_ / 3, limits_.acceleration / 2);
  return steer(reference.velocity + correction, reference.acceleration, range, seconds);
}

bool Tracker::follow_velocity(const Motion& reference, double seconds) {
  return steer(reference.velocity, reference.acceleration, {-INFINITY, INFINITY}, seconds);
}

void Tracker::brake(double seconds) { motion_ = Stop(motion_, limits_).at(seconds); }

bool Tracker::steer(double velocity, double acceleration, Interval range, double seconds) {
  bool limited = false;
  velocity = saturate(velocity, kCruise * limits_.velocity, limited);
  if (limited) acceleration = 0;
  acceleration = saturate(acceleration + bandwidth_ * (velocity - motion_.velocity), limits_.acceleration, limited);
  const double jerk = saturate(4 * bandwidth_ * (acceleration - motion_.acceleration), limits_.jerk, limited);

  // A joint that is outside the range may stay where it is, or come closer.
  const Interval allowed{std::min(motion_.position, std::clamp(range.low, limits_.lower, limits_.upper)),
                         std::max(motion_.position, std::clamp(range.high, limits_.lower, limits_.upper))};
  return !advance(jerk, allowed, seconds) || limited;
}

/// Takes the safe jerk nearest to the wanted one. Returns whether that was the wanted one.
bool Tracker::advance(double jerk, Interval range, double seconds) {
  if (is_safe(jerk, range, seconds)) {
    motion_ = motion_.after(jerk, seconds);
    return true;
  }
  // Switching between the wanted jerk and a full stop would chatter, so search between the two.
  Motion next = Stop(motion_, limits_).at(seconds);
  double cautious = (next.acceleration - motion_.acceleration) / seconds;
  for (int i = 0; i < kBisections; ++i) {
    const double middle = (cautious + jerk) / 2;
    if (is_safe(middle, range, seconds)) {
      cautious = middle;
      next = motion_.after(middle, seconds);
    } else {
      jerk = middle;
    }
  }
  motion_ = next;
  return false;
}

// Written so that NaN is unsafe.
bool Tracker::is_safe(double jerk, Interval range, double seconds) const {
  const Motion next = motion_.after(jerk, seconds);
  const bool peaks_within_step = motion_.acceleration * next.acceleration < 0;
  const double top_velocity =
      peaks_within_step ? motion_.after(jerk, -motion_.acceleration / jerk).velocity : next.velocity;
  const double settled = settled_velocity(next, limits_.jerk);
  return std::abs(next.acceleration) <= limits_.acceleration && std::abs(next.velocity) <= limits_.velocity &&
         std::abs(top_velocity) <= limits_.velocity && std::abs(settled) <= limits_.velocity &&
         (stops_well_inside(next, settled, range, limits_) || Stop(next, limits_).stays_in(range));
}

}  // namespace tvla
