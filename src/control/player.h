#pragma once

#include <optional>
#include <span>
#include <vector>

#include "control/plan.h"

namespace tvla {

/// Turns plans into commands at the control rate, each dimension according to its kind. Only its constructor allocates.
class Player {
 public:
  explicit Player(const ControlSettings& settings);

  void rest_at(std::span<const double> position);
  void forget_plan();
  /// Swaps `next` in, and skips the rows that the old plan has played since `next.origin`.
  void adopt(Plan& next);

  /// Plays for some control cycles, and brakes where there is nothing to play. Returns whether a limit acted.
  bool play(int cycles);
  void brake(int cycles);

  bool has_plan() const { return plan_.number != 0; }
  bool is_exhausted() const { return progress_ >= plan_.rows(); }
  const Plan& plan() const { return plan_; }
  double progress() const { return progress_; }
  MotionCommand command();

 private:
  struct Axis {
    Quantity kind;
    Interval limits;
    std::optional<Tracker> tracker;  // none for a gripper that takes each action as it is
    double held = 0;                 // that gripper's position
    double turns = 0;                // rad added to a continuous joint's plan
  };

  bool step(int index, int row);
  Motion spline(int index, int row, Interval limits) const;
  void brake_for(double seconds);

  std::vector<Axis> axes_;
  Plan plan_;
  double progress_ = 0;
  double fps_;
  int steps_per_cycle_;
  double step_seconds_;
  std::vector<double> position_;
  std::vector<double> velocity_;
  std::vector<double> acceleration_;
};

}  // namespace tvla
