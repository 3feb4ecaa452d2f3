#pragma once

#include "tvla/limits.h"

namespace tvla {

/// Position and its first two derivatives, in one joint's units.
struct Motion {
  double position = 0;
  double velocity = 0;
  double acceleration = 0;

  Motion after(double jerk, double seconds) const;
};

struct Interval {
  double low = 0;
  double high = 0;

  bool contains(double value) const { return value >= low && value <= high; }
};

/// Moves one joint towards a reference without ever breaking its limits.
///
/// Why the limits hold: the output is sampled from a curve of piecewise constant jerk. A step is taken only if it,
/// and the quickest stop after it, keep every limit; otherwise the joint continues along the stop that was checked
/// before. The n-th difference of samples is an average of the curve's n-th derivative, so it keeps the limit too.
/// None of this depends on how well the feedback law follows the reference.
class Tracker {
 public:
  /// The feedback law is tuned for steps no longer than this, in seconds.
  static constexpr double kLongestStep = 1e-3;

  explicit Tracker(const JointLimits& limits);

  const Motion& motion() const { return motion_; }
  void rest_at(double position) { motion_ = {position}; }

  /// One step along `reference`, always able to stop inside `range`. Returns whether a limit held the joint back.
  bool follow(const Motion& reference, Interval range, double seconds);
  /// The same for a reference of velocity and acceleration alone.
  bool follow_velocity(const Motion& reference, double seconds);
  /// Advances along the quickest stop, for any length of time.
  void brake(double seconds);

 private:
  struct Stop;

  bool steer(double velocity, double acceleration, Interval range, double seconds);
  bool advance(double jerk, Interval range, double seconds);
  bool is_safe(double jerk, Interval range, double seconds) const;

  JointLimits limits_;
  double bandwidth_;  // of the velocity loop, 1/s
  Motion motion_;
};

}  // namespace tvla
