#include "control/player.h"

#include <cmath>

namespace tvla {

Player::Player(const ControlSettings& settings)
    : plan_(settings),
      fps_(settings.info.fps),
      steps_per_cycle_(static_cast<int>(std::ceil(settings.options.period / Tracker::kLongestStep - 1e-6))),
      step_seconds_(settings.options.period / steps_per_cycle_),
      position_(settings.width()),
      velocity_(settings.width()),
      acceleration_(settings.width()) {
  for (int i = 0; i < settings.width(); ++i) {
    const JointLimits& limits = settings.options.limits[i];
    axes_.push_back({.kind = settings.info.actions[i].kind, .limits = {limits.lower, limits.upper}});
    if (is_smoothed(limits)) axes_.back().tracker.emplace(limits);
  }
}

void Player::rest_at(std::span<const double> position) {
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    axes_[i].held = position[i];
    if (axes_[i].tracker) axes_[i].tracker->rest_at(position[i]);
  }
}

void Player::forget_plan() {
  plan_.number = 0;
  progress_ = 0;
}

void Player::adopt(Plan& next) {
  std::swap(plan_, next);
  progress_ -= plan_.origin;
  for (int i = 0; i < std::ssize(axes_); ++i) {
    if (axes_[i].kind != Quantity::continuous_joint_position) continue;
    const double target = plan_.value(static_cast<int>(progress_), i);
    axes_[i].turns = unwrap(target, axes_[i].tracker->motion().position) - target;
  }
}

bool Player::play(int cycles) {
  bool limited = false;
  for (int steps = cycles * steps_per_cycle_; steps > 0; --steps) {
    if (!has_plan() || is_exhausted()) {
      brake_for(steps * step_seconds_);
      break;
    }
    const int row = static_cast<int>(std::floor(progress_));
    for (int i = 0; i < std::ssize(axes_); ++i) limited |= step(i, row);
    progress_ = std::min<double>(progress_ + step_seconds_ * fps_, plan_.rows());
  }
  return limited;
}

void Player::brake(int cycles) { brake_for(static_cast<double>(cycles) * steps_per_cycle_ * step_seconds_); }

void Player::brake_for(double seconds) {
  for (Axis& axis : axes_) {
    if (axis.tracker) axis.tracker->brake(seconds);
  }
}

bool Player::step(int index, int row) {
  Axis& axis = axes_[index];
  if (axis.kind == Quantity::joint_velocity) {
    const Motion curve = spline(index, row, {-1e12, 1e12});  // finite, so that its differences are too
    return axis.tracker->follow_velocity({.velocity = curve.position, .acceleration = curve.velocity}, step_seconds_);
  }
  const double target = plan_.value(row, index) + axis.turns;
  const bool clamped = !axis.limits.contains(target);
  if (!axis.tracker) {
    axis.held = std::clamp(target, axis.limits.low, axis.limits.high);
    return clamped;
  }
  // Never passing the furthest action still to come means that the arm is at rest when the actions run out.
  const Interval range = plan_.range(row - 1, index);
  const Interval reach{range.low + axis.turns, range.high + axis.turns};
  return axis.tracker->follow(spline(index, row, axis.limits), reach, step_seconds_) || clamped;
}

// In training an action is held for one frame. A quadratic B-spline is that staircase smoothed with no shift in time,
// and it never leaves the range of the actions.
Motion Player::spline(int index, int row, Interval limits) const {
  const auto point = [&](int offset) {
    return std::clamp(plan_.value(row + offset, index) + axes_[index].turns, limits.low, limits.high);
  };
  const double before = point(-1);
  const double middle = point(0);
  const Motion start{(before + middle) / 2, (middle - before) * fps_, (before - 2 * middle + point(1)) * fps_ * fps_};
  return start.after(0, (progress_ - row) / fps_);
}

MotionCommand Player::command() {
  bool at_rest = true;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const Motion motion = axes_[i].tracker ? axes_[i].tracker->motion() : Motion{axes_[i].held};
    position_[i] = motion.position;
    velocity_[i] = motion.velocity;
    acceleration_[i] = motion.acceleration;
    at_rest = at_rest && motion.velocity == 0 && motion.acceleration == 0;
  }
  return {.position = position_, .velocity = velocity_, .acceleration = acceleration_, .at_rest = at_rest};
}

}  // namespace tvla
