#pragma once

#include <array>

#include "control/tracker.h"

namespace tvla {

/// One joint's position in each of the last few cycles, as the robot has them.
class RecentCommands {
 public:
  static constexpr int kCycles = 4;

  void rest_at(double position) { positions_.fill(position); }
  void add(double position) { positions_ = {positions_[1], positions_[2], positions_[3], position}; }

  double newest() const { return positions_[3]; }
  /// Whether the robot would keep still in a lost cycle.
  bool is_at_rest() const { return first_difference() == 0 && second_difference() == 0; }

  /// What the robot has after `cycles` with no command, which it fills at constant acceleration.
  RecentCommands extrapolated(int cycles) const {
    RecentCommands result = *this;
    for (; cycles > 0; --cycles) result.add(result.newest() + result.first_difference() + result.second_difference());
    return result;
  }
  /// What the robot has if the newest command never reached it.
  RecentCommands with_newest_lost() const {
    RecentCommands earlier;
    earlier.positions_ = {positions_[0], positions_[0], positions_[1], positions_[2]};
    return earlier.extrapolated(1);
  }

  /// The end of the parabola through the last three positions, which are `period` seconds apart. A curve that goes
  /// on from there has those positions among its own samples, so the differences across the join keep its limits.
  Motion motion(double period) const {
    return {newest(), (first_difference() + second_difference() / 2) / period, second_difference() / (period * period)};
  }

 private:
  double first_difference() const { return positions_[3] - positions_[2]; }
  double second_difference() const { return first_difference() - (positions_[2] - positions_[1]); }

  std::array<double, kCycles> positions_{};  // oldest first
};

}  // namespace tvla
